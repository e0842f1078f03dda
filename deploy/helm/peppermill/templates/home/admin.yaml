{{- if not .Values.kustomize }}
{{- $pod := dict "root" . "name" "admin" "role" "admin" "uses" (list "account" "home" "backup") }}
{{ include "peppermill.filler" (dict "root" . "name" "admin" "secrets" (list "keyring" "active-pepper")) }}
---
{{ include "peppermill.setupJob" (merge (dict "script" "peppermill-admin init --actor=kubernetes\npeppermill-kubernetes peppers") $pod) }}
---
{{ include "peppermill.ceremony" $pod }}
---
# Revoking and disabling must not wait for a volume that cannot be attached.
{{ include "peppermill.ceremony" (dict "root" . "name" "admin" "title" "admin-no-volumes" "role" "admin") }}
{{- $timer := dict "root" . "name" "admin" "role" "admin" "uses" (list "home" "backup") }}
{{- $script := "peppermill-admin rollover complete --due --actor=kubernetes\npeppermill-admin rollover resume --actor=kubernetes" }}
---
{{ include "peppermill.cronJob" (merge (dict "title" "rollover" "schedule" "*/5 * * * *" "command" (list "sh" "-ec" $script)) $timer) }}
---
# Its Job fails on any warning.
{{ include "peppermill.cronJob" (merge (dict "title" "status" "schedule" "23 * * * *" "args" (list "status")) $timer) }}
{{- end }}
