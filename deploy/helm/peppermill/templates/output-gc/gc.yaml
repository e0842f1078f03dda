{{- if .Values.outputGc.enabled }}
{{ include "peppermill.account" (dict "root" . "name" "output-gc") }}
---
{{ include "peppermill.cronJob" (dict "root" . "name" "output-gc" "role" "output-gc"
  "schedule" "* * * * *" "args" (list "--limit=128" "--pages=1000" "--actor=kubernetes")) }}
{{- end }}
