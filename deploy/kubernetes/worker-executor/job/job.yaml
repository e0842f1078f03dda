apiVersion: batch/v1
kind: Job
metadata:
  name: peppermill-worker-executor
  namespace: peppermill
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 300
  template:
    metadata:
      labels: { app: peppermill-worker-executor }
    spec:
      serviceAccountName: peppermill-worker-executor
      automountServiceAccountToken: false
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker-executor
          image: peppermill-worker-executor
          args: [--command, /var/lib/peppermill/import/command.json]
          resources:
            requests: { cpu: 50m, memory: 96Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/peppermill, readOnly: true }
            - { name: keyring, mountPath: /var/lib/peppermill/keyring, readOnly: true }
            - { name: command, mountPath: /var/lib/peppermill/import, readOnly: true }
            - { name: account, mountPath: /var/run/peppermill/account, readOnly: true }
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - secret: { name: peppermill-worker-executor-database }
              - configMap: { name: peppermill-postgres-ca, optional: true }
        - name: keyring
          secret: { secretName: peppermill-keyring, defaultMode: 0440 }
        - name: command
          configMap: { name: peppermill-command }
        - name: account
          projected:
            defaultMode: 0440
            sources:
              - serviceAccountToken: { path: token, expirationSeconds: 600 }
              - configMap: { name: kube-root-ca.crt }
