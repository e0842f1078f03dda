{{- if .Values.workerExecutor.enabled }}
{{ include "peppermill.policy" (dict "root" . "name" "worker-executor" "egress" .Values.workerExecutor.egress) }}
{{- end }}
