{{- if .Values.workerManager.enabled }}
{{ include "peppermill.manager" (dict "root" . "name" "worker-manager" "replicas" .Values.workerManager.replicas) }}
{{- end }}
