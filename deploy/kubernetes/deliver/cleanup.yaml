apiVersion: batch/v1
kind: CronJob
metadata:
  name: peppermill-deliver-cleanup
  namespace: peppermill
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        metadata:
          labels: { app: peppermill-deliver }
        spec:
          serviceAccountName: peppermill-deliver
          automountServiceAccountToken: false
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: deliver
              image: peppermill-deliver
              args: [cleanup, --actor=kubernetes]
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
                - { name: account, mountPath: /var/run/peppermill/account, readOnly: true }
          volumes:
            - name: config
              projected:
                defaultMode: 0440
                sources:
                  - secret: { name: peppermill-admin-database }
                  - configMap: { name: peppermill-postgres-ca, optional: true }
            - name: keyring
              secret: { secretName: peppermill-keyring, defaultMode: 0440 }
            - name: account
              projected:
                defaultMode: 0440
                sources:
                  - serviceAccountToken: { path: token, expirationSeconds: 600 }
                  - configMap: { name: kube-root-ca.crt }
