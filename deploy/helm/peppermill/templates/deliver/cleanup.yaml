{{- if .Values.deliver.enabled }}
{{ include "peppermill.cronJob" (dict "root" . "name" "deliver" "title" "deliver-cleanup" "role" "admin"
  "uses" (list "account") "schedule" "17 3 * * *" "args" (list "cleanup" "--actor=kubernetes")) }}
{{- end }}
