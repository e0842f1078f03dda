{{- if .Values.packageExecutor.enabled }}
{{- $namespace := .Values.site.kubernetes.packageNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
{{- include "peppermill.keep" . }}
---
{{ include "peppermill.account" (dict "root" . "name" "package-executor") }}
---
# The package executor can read, make and replace the active pointers, and do nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: peppermill-pointers
  namespace: {{ $namespace }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
---
{{ include "peppermill.binding" (dict "root" . "name" "package-executor" "role" "pointers" "namespace" $namespace) }}
{{- end }}
