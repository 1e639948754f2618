{{- if .Values.nightly.enabled }}
{{- $history := .Values.nightly.history }}
{{- $claim := $history.existingClaim | default (print .Release.Name "-history") }}
{{- $volume := dict "persistentVolumeClaim" (dict "claimName" $claim) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-nightly
spec:
  schedule: {{ .Values.nightly.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- include "mndiag.job" (dict "root" . "args" .Values.nightly.args "volume" $volume) | nindent 6 }}
{{- if not $history.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $claim }}
  annotations:
    helm.sh/resource-policy: keep # The history outlasts the release.
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ $history.size | quote }}}}
  {{- with $history.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}
