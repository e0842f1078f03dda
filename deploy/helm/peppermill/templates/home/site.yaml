{{- if not .Values.kustomize }}
{{- $site := include "peppermill.site" . }}
apiVersion: v1
kind: ConfigMap
{{ include "peppermill.metadata" (dict "root" . "name" "site") }}
data:
  site.json: |
    {{- $site | nindent 4 }}
  # Set-up writes the config folder, so it has that on its claim.
  setup.json: |
    {{- mergeOverwrite (fromJson $site) (dict "folders" (dict "config" "/var/lib/peppermill/config")) | toPrettyJson | nindent 4 }}
{{- with .Values.database.ca }}
---
apiVersion: v1
kind: ConfigMap
{{ include "peppermill.metadata" (dict "root" $ "name" "postgres-ca") }}
data:
  postgres-ca.pem: {{ quote . }}
{{- end }}
{{- end }}
