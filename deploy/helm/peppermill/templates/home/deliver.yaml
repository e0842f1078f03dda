{{- if and .Values.deliver.enabled (not .Values.kustomize) }}
{{ include "peppermill.ceremony" (dict "root" . "name" "deliver" "role" "admin" "uses" (list "keyring" "account" "backup")) }}
{{- end }}
