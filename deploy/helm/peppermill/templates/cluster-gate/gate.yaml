{{ include "peppermill.resident" (dict "root" . "name" "cluster-gate" "role" "runtime"
  "uses" (list "keyring") "resources" "gate" "serves" (dict "port" 7480 "scheme" "HTTP")
  "replicas" .Values.gate.replicas "surge" 1) }}
