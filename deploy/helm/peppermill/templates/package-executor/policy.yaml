{{- if .Values.packageExecutor.enabled }}
{{ include "peppermill.policy" (dict "root" . "name" "package-executor" "egress" .Values.packageExecutor.egress) }}
{{- end }}
