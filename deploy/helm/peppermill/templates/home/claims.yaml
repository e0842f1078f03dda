{{- if not .Values.kustomize }}
{{- range $name, $claim := .Values.storage }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "peppermill.metadata" (dict "root" $ "name" $name) }}
{{- include "peppermill.keep" $ }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $claim.class }}
  storageClassName: {{ . }}
  {{- end }}
  resources:
    requests: { storage: {{ $claim.size }} }
{{- end }}
{{- end }}
