{{- if .Values.packageManager.enabled }}
{{ include "peppermill.manager" (dict "root" . "name" "package-manager" "replicas" .Values.packageManager.replicas) }}
{{- end }}
