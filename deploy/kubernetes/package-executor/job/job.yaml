apiVersion: batch/v1
kind: Job
metadata:
  name: peppermill-package-executor
  namespace: peppermill
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels: { app: peppermill-package-executor }
    spec:
      serviceAccountName: peppermill-package-executor
      automountServiceAccountToken: false
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: package-executor
          image: peppermill-package-executor
          resources:
            requests: { cpu: 50m, memory: 96Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/peppermill, readOnly: true }
            - { name: account, mountPath: /var/run/peppermill/account, readOnly: true }
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - secret: { name: peppermill-package-executor-database }
              - configMap: { name: peppermill-postgres-ca, optional: true }
              - configMap: { name: peppermill-publishers }
              - secret: { name: peppermill-registries, optional: true }
        - name: account
          projected:
            defaultMode: 0440
            sources:
              - serviceAccountToken: { path: token, expirationSeconds: 600 }
              - configMap: { name: kube-root-ca.crt }
