{{- if .Values.clusterGc.enabled }}
{{- $pod := dict "root" . "name" "cluster-gc" "role" "key-gc" }}
{{ include "peppermill.account" $pod }}
---
{{ include "peppermill.cronJob" (merge (dict "schedule" "47 3 * * *" "args" (list "acknowledgements" "--actor=kubernetes")) $pod) }}
---
{{ include "peppermill.ceremony" (merge (dict "uses" (list "home" "backup")) $pod) }}
{{- end }}
