{{- if .Values.job.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-{{ .Release.Revision }} # A Job cannot be changed, so each upgrade has its own.
spec:
  {{- include "mndiag.job" (dict "root" . "args" .Values.job.args "volume" (dict "emptyDir" dict)) | nindent 2 }}
{{- end }}
