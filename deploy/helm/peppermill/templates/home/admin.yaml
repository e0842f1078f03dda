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
{{- end }}
