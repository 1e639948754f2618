{{- $secrets := dict "spec" (dict "imagePullSecrets" .Values.imagePullSecrets) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
data:
  pod.yaml: {{ merge (deepCopy .Values.podTemplate) $secrets | toJson | quote }}
