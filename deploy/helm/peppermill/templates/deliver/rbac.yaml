{{- if .Values.deliver.enabled }}
{{- $namespace := .Values.site.kubernetes.stageNamespace }}
# A namespace for the stages of deliveries. Keep nothing else in it: every account that delivers can
# read and delete every Secret there.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
{{- include "peppermill.keep" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: peppermill-stages
  namespace: {{ $namespace }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, delete]
---
{{ include "peppermill.account" (dict "root" . "name" "deliver") }}
---
{{ include "peppermill.binding" (dict "root" . "name" "deliver" "role" "stages" "namespace" $namespace) }}
{{- end }}
