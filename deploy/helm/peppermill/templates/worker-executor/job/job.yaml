{{- if .Values.workerExecutor.enabled }}
{{ include "peppermill.execution" (dict "root" . "name" "worker-executor" "role" "worker-executor"
  "uses" (list "active-pepper" "command" "account") "deadline" 300
  "args" (list "--command" "/var/lib/peppermill/import/command.json")) }}
{{- end }}
