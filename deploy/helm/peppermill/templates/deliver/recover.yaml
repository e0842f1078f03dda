{{- if .Values.deliver.enabled }}
{{ include "peppermill.cronJob" (dict "root" . "name" "deliver" "title" "deliver-recover" "role" "admin"
  "uses" (list "keyring" "account" "backup") "schedule" "*/2 * * * *"
  "args" (list "recover" "--limit=64" "--actor=kubernetes")) }}
{{- end }}
