{{/* Each takes `root` and `name`, and those with a Pod also what "peppermill.pod" takes. */}}

{{- define "peppermill.metadata" -}}
metadata:
  name: peppermill-{{ .name }}
  namespace: {{ .root.Release.Namespace }}
{{- end }}

{{- define "peppermill.account" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "peppermill.metadata" . }}
automountServiceAccountToken: false
{{- end }}

{{/* Ends the metadata of what `helm uninstall` must leave. It takes the chart's context. */}}
{{- define "peppermill.keep" }}
{{- if not .Values.kustomize }}
  annotations: { helm.sh/resource-policy: keep }
{{- end }}
{{- end }}

{{/* Gives the account `name` the Role `role`, in `namespace`. */}}
{{- define "peppermill.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: peppermill-{{ .role }}
  namespace: {{ .namespace }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: peppermill-{{ .role }} }
subjects:
  - { kind: ServiceAccount, name: peppermill-{{ .name }}, namespace: {{ .root.Release.Namespace }} }
{{- end }}

{{/* A gate or a manager. It also takes `replicas`, and `surge`: 1 to start a Pod before one stops. */}}
{{- define "peppermill.resident" -}}
{{ include "peppermill.account" . }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "peppermill.metadata" . }}
spec:
  replicas: {{ .replicas }}
  strategy:
    rollingUpdate: { maxSurge: {{ .surge }}, maxUnavailable: {{ sub 1 .surge }} }
  selector:
    matchLabels: { app: peppermill-{{ .name }} }
  template:
    {{- include "peppermill.pod" . | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "peppermill.metadata" . }}
spec:
  selector: { app: peppermill-{{ .name }} }
  ports: [{ port: {{ .serves.port }} }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "peppermill.metadata" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: peppermill-{{ .name }} }
{{- end }}

{{/* It takes `replicas`. They are on different nodes, so one more may have nowhere to start. */}}
{{- define "peppermill.manager" }}
{{- $config := `
- configMap: { name: peppermill-NAME-keyset }
- secret:
    name: peppermill-NAME-tls
    items:
      - { key: tls.crt, path: NAME.crt }
      - { key: tls.key, path: NAME.key }` | replace "NAME" .name }}
{{- $serves := dict "port" 8443 "scheme" "HTTPS" }}
{{- include "peppermill.resident" (merge (dict "role" .name "resources" "manager" "surge" 0 "serves" $serves "config" $config) .) }}
{{- end }}

{{/* It also takes `schedule`, and `title` if it is not named after its executable. */}}
{{- define "peppermill.cronJob" -}}
apiVersion: batch/v1
kind: CronJob
{{ include "peppermill.metadata" (dict "root" .root "name" (.title | default .name)) }}
spec:
  schedule: {{ quote .schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        {{- include "peppermill.pod" . | nindent 8 }}
{{- end }}

{{/* Nothing runs until deploy/helm/ceremony makes a Pod or a Job of it. It also takes `title`. */}}
{{- define "peppermill.podTemplate" -}}
apiVersion: v1
kind: PodTemplate
{{ include "peppermill.metadata" (dict "root" .root "name" (.title | default .name)) }}
template:
  {{- include "peppermill.pod" . | nindent 2 }}
{{- end }}

{{/*
A Pod that waits for `kubectl exec`, whose output reaches no log. It runs `first`, if that is given.
The trap lets it stop at once, which as process 1 it would not.
*/}}
{{- define "peppermill.ceremony" }}
{{- $script := print (.first | default "") "trap exit TERM; sleep 3600 & wait" }}
{{- include "peppermill.podTemplate" (merge (dict "command" (list "sh" "-ec" $script) "deadline" 3600) .) }}
{{- end }}

{{/* One run of an executor. Whoever wants it creates the Job, which never retries. */}}
{{- define "peppermill.execution" }}
{{- if .root.Values.kustomize -}}
apiVersion: batch/v1
kind: Job
{{ include "peppermill.metadata" . }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ .deadline }}
  template:
    {{- include "peppermill.pod" (omit . "deadline") | nindent 4 }}
{{- else }}
{{- include "peppermill.podTemplate" . }}
{{- end }}
{{- end }}

{{/* It also takes `egress`. */}}
{{- define "peppermill.policy" -}}
# DNS alone, until the exact addresses that the executor needs are added.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "peppermill.metadata" . }}
spec:
  podSelector:
    matchLabels: { app: peppermill-{{ .name }} }
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
          podSelector:
            matchLabels: { k8s-app: kube-dns }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- range .egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{/*
Set-up or upgrade, which also takes `script`. It is no hook: with --wait a hook would run only once
the gates and managers are ready, and they need it for that. A Job cannot be changed, so each
revision has its own. The hash is for tools that always render revision 1.
*/}}
{{- define "peppermill.setupJob" }}
{{- $hash := list .root.Chart.Version (omit .root.Values "database") (omit .root.Values.database "url") | toJson | sha256sum | trunc 6 }}
{{- $script := printf "peppermill-kubernetes await-gates %s\n%s" (include "peppermill.imageLabel" .root) .script -}}
apiVersion: batch/v1
kind: Job
{{ include "peppermill.metadata" (dict "root" .root "name" (printf "%s-%d-%s" .name .root.Release.Revision $hash)) }}
spec:
  backoffLimit: 10
  template:
    {{- include "peppermill.pod" (merge (dict "command" (list "sh" "-ec" $script)) .) | nindent 4 }}
{{- end }}

{{/* The account of such a Job, which may see the Pods and fill the `secrets`. */}}
{{- define "peppermill.filler" -}}
{{ include "peppermill.account" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "peppermill.metadata" . }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      {{- range .secrets }}
      - peppermill-{{ . }}
      {{- end }}
    verbs: [get, update]
---
{{ include "peppermill.binding" (dict "root" .root "name" .name "role" .name "namespace" .root.Release.Namespace) }}
{{- range .secrets }}
---
# It has no data here, so an upgrade leaves what was put in.
apiVersion: v1
kind: Secret
{{ include "peppermill.metadata" (dict "root" $.root "name" .) }}
{{- include "peppermill.keep" $.root }}
{{- end }}
{{- end }}
