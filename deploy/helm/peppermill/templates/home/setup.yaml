{{- if not .Values.kustomize }}
{{- $url := include "peppermill.url" . }}
{{- if .Values.database.url }}
apiVersion: v1
kind: Secret
{{ include "peppermill.metadata" (dict "root" . "name" "owner-database") }}
data:
  owner.url: {{ b64enc $url }}
---
{{- end }}
{{- $secrets := list }}
{{- range splitList " " "admin runtime key-gc worker-manager worker-executor package-manager package-executor output-app output-gc output-retire" }}
{{- $secrets = append $secrets (print . "-database") }}
{{- end }}
{{ include "peppermill.filler" (dict "root" . "name" "setup" "secrets" $secrets) }}
---
{{- /* The roles' files are on the claim before the roles exist, so no crash loses a password. */}}
{{- $link := `mkdir -p -m 700 /var/lib/peppermill/config
[ -e /var/lib/peppermill/config/postgres-ca.pem ] || rm -f /var/lib/peppermill/config/postgres-ca.pem
ln -sf /etc/peppermill/config/* /var/lib/peppermill/config
` }}
{{- $pod := dict "root" . "name" "setup" "role" "owner" "uses" (list "account" "connections" "backup") }}
{{ include "peppermill.setupJob" (merge (dict "script" (print $link "peppermill-setup init\npeppermill-kubernetes connections")) $pod) }}
---
{{ include "peppermill.ceremony" (merge (dict "first" $link) $pod) }}
{{- end }}
