{{/*
The template of every Pod. It takes:
  root        the chart's context
  name        the executable, less "peppermill-", which also names the account
  role        whose connection file it gets
  uses        which of the volumes below it mounts
  command     if not the executable
  args
  resources   gate, manager or job (the default)
  config      more sources for the config folder
  serves      a resident's port and scheme
  deadline    seconds after which it is ended
*/}}
{{- define "peppermill.pod" }}
{{- $values := .root.Values }}
{{- $app := print "peppermill-" .name }}
{{- $uses := .uses | default list }}
{{- $claims := dict "home" "/var/lib/peppermill" "connections" "/var/lib/peppermill" "backup" "/var/lib/peppermill-backup" }}
{{- $claimed := list }}
{{- range $uses }}
{{- if and (hasKey $claims .) (not $values.kustomize) }}{{ $claimed = append $claimed . }}{{ end }}
{{- end -}}
metadata:
  labels:
    app: {{ $app }}
    {{- if $claimed }}
    peppermill-volumes: claimed
    {{- end }}
  {{- if and .serves (not $values.kustomize) }}
    peppermill-image: {{ include "peppermill.imageLabel" .root }}
  annotations:
    peppermill-site: {{ include "peppermill.site" .root | sha256sum | quote }}
  {{- end }}
spec:
  serviceAccountName: {{ $app }}
  automountServiceAccountToken: false
  {{- with $values.imagePullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- if .serves }}
  terminationGracePeriodSeconds: {{ add $values.drainSeconds 20 }}
  {{- else }}
  restartPolicy: Never
  {{- end }}
  {{- with .deadline }}
  activeDeadlineSeconds: {{ . }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    fsGroup: 65532
    {{- if $claimed }}
    # Or each new Pod would open the peppers to the group, also under a ceremony that is running.
    fsGroupChangePolicy: OnRootMismatch
    {{- end }}
    seccompProfile: { type: RuntimeDefault }
  {{- if eq (.resources | default "") "manager" }}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: { app: {{ $app }} }
  {{- end }}
  {{- if $claimed }}
  # A claim is on one node at a time. The first such Pod may go anywhere.
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: { peppermill-volumes: claimed }
  initContainers:
    # A volume that was restored or copied gets the group's modes even so.
    - name: make-private
      {{- include "peppermill.container" . | nindent 6 }}
      command:
        - sh
        - -ec
        - for path in /var/lib/peppermill*/*; do [ ! -O "$path" ] || chmod -R go= "$path"; done
      volumeMounts:
        {{- range $claimed }}
        - { name: {{ . }}, mountPath: {{ get $claims . }} }
        {{- end }}
  {{- end }}
  containers:
    - name: {{ .name }}
      {{- include "peppermill.container" . | nindent 6 }}
      command: {{ .command | default (list $app) | toJson }}
      {{- with .args }}
      args: {{ toJson . }}
      {{- end }}
      {{- with .serves }}
      ports: [{ containerPort: {{ .port }} }]
      readinessProbe:
        httpGet: { path: /readyz, port: {{ .port }}, scheme: {{ .scheme }} }
        periodSeconds: 5
        timeoutSeconds: 3
      livenessProbe:
        httpGet: { path: /healthz, port: {{ .port }}, scheme: {{ .scheme }} }
        periodSeconds: 5
        timeoutSeconds: 3
      # Proxies learn only after a while that a Pod is going, so SIGTERM waits for them.
      lifecycle:
        preStop:
          sleep: { seconds: {{ $values.drainSeconds }} }
      {{- end }}
      volumeMounts:
        - { name: site, mountPath: /etc/peppermill, readOnly: true }
        - { name: config, mountPath: /etc/peppermill/config, readOnly: true }
        {{- if or (has "keyring" $uses) (has "active-pepper" $uses) }}
        - { name: keyring, mountPath: /var/lib/peppermill/keyring, readOnly: true }
        {{- end }}
        {{- if has "command" $uses }}
        - { name: command, mountPath: /var/lib/peppermill/import, readOnly: true }
        {{- end }}
        {{- if has "account" $uses }}
        - { name: account, mountPath: /var/run/peppermill/account, readOnly: true }
        {{- end }}
        {{- range $claimed }}
        - { name: {{ . }}, mountPath: {{ get $claims . }} }
        {{- end }}
  volumes:
    - name: site
      configMap:
        name: peppermill-site
        items: [{ key: {{ eq .role "owner" | ternary "setup.json" "site.json" }}, path: site.json }]
    - name: config
      projected:
        defaultMode: 0440
        sources:
          {{- $secret := print "peppermill-" .role "-database" }}
          {{- $key := print .role ".url" }}
          {{- if and (eq .role "owner") $values.database.existingSecret }}
          {{- $secret = $values.database.existingSecret }}
          {{- $key = $values.database.existingSecretKey }}
          {{- end }}
          # With its file named, the Pod waits until the Secret has been filled.
          - secret:
              name: {{ $secret }}
              items: [{ key: {{ $key }}, path: {{ .role }}.url }]
          - configMap: { name: peppermill-postgres-ca, optional: true }
          {{- with .config }}
          {{- trim . | nindent 10 }}
          {{- end }}
    {{- if has "keyring" $uses }}
    - name: keyring
      secret: { secretName: peppermill-keyring, defaultMode: 0440 }
    {{- end }}
    {{- if has "active-pepper" $uses }}
    - name: keyring
      secret: { secretName: peppermill-active-pepper, defaultMode: 0440 }
    {{- end }}
    {{- if has "command" $uses }}
    - name: command
      configMap: { name: peppermill-command }
    {{- end }}
    {{- if has "account" $uses }}
    - name: account
      projected:
        defaultMode: 0440
        sources:
          - serviceAccountToken: { path: token, expirationSeconds: 600 }
          - configMap: { name: kube-root-ca.crt }
          - downwardAPI:
              items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }]
    {{- end }}
    {{- range $claimed }}
    - name: {{ . }}
      persistentVolumeClaim: { claimName: peppermill-{{ . }} }
    {{- end }}
{{- end }}

{{- define "peppermill.container" -}}
image: {{ .root.Values.image }}
resources:
  {{- get .root.Values.resources (.resources | default "job") | toYaml | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* A label cannot hold an image's name. */}}
{{- define "peppermill.imageLabel" -}}
sha-{{ sha256sum .Values.image | trunc 16 }}
{{- end }}
