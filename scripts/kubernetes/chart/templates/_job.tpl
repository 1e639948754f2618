{{/* A Job's spec. It takes the chart's root, the command's words, and the volume for the state. */}}
{{- define "mndiag.job" -}}
{{- $values := .root.Values -}}
{{- $image := required "image is required; see docs/kubernetes.md" $values.image -}}
backoffLimit: 0
ttlSecondsAfterFinished: {{ $values.keepSeconds | int }}
template:
  metadata:
    labels:
      app.kubernetes.io/name: mndiag
      app.kubernetes.io/component: head
      app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
  spec:
    {{- with $values.head }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    restartPolicy: Never
    serviceAccountName: {{ .root.Release.Name | quote }}
    imagePullSecrets: {{ toJson $values.imagePullSecrets }}
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      fsGroup: 65532
      seccompProfile: {type: RuntimeDefault}
    containers:
      - name: head
        image: {{ $image | quote }}
        command: [mndiag]
        args:
          {{- range .args }}
          - {{ . | quote }}
          {{- end }}
          - --transport=kubernetes
          - --namespace=$(MNDIAG_POD_NAMESPACE)
          - {{ print "--image=" $image | quote }}
          - --pod-template=/etc/mndiag/pod.yaml
          {{- if $values.hostList }}
          - {{ print "--hostList=" $values.hostList | quote }}
          {{- else }}
          - {{ print "--node-selector=" $values.nodeSelector | quote }}
          {{- end }}
          {{- if $values.strict }}
          - --strict
          {{- end }}
        env:
          - {name: HOME, value: /tmp}
          - {name: XDG_STATE_HOME, value: /var/lib}
          - {name: MNDIAG_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          - {name: MNDIAG_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
          - {name: MNDIAG_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: settings, mountPath: /etc/mndiag}
          - {name: state, mountPath: /var/lib/mndiag}
    volumes:
      - {name: settings, configMap: {name: {{ .root.Release.Name | quote }}}}
      - {{ merge (dict "name" "state") .volume | toJson }}
{{- end }}
