{{- if .Values.workerExecutor.enabled }}
{{- if not .Values.deliver.enabled }}
{{- fail "workerExecutor needs deliver, which finishes its work. Set deliver.enabled too." }}
{{- end }}
# The executor's own account, the issuer, has no right here. Each target grants it one: to ask for a
# token of that target's delivery account. See deploy/kubernetes/example-worker/approved.yaml.
{{ include "peppermill.account" (dict "root" . "name" "worker-executor") }}
{{- end }}
