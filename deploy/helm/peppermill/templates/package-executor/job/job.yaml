{{- if .Values.packageExecutor.enabled }}
{{ include "peppermill.execution" (dict "root" . "name" "package-executor" "role" "package-executor"
  "uses" (list "account") "deadline" 3600 "config" `
- configMap: { name: peppermill-publishers }
- secret: { name: peppermill-registries, optional: true }`) }}
{{- end }}
