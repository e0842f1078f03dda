apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-output-gc
  namespace: peppermill
automountServiceAccountToken: false
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: peppermill-output-gc
  namespace: peppermill
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        metadata:
          labels: { app: peppermill-output-gc }
        spec:
          serviceAccountName: peppermill-output-gc
          automountServiceAccountToken: false
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: output-gc
              image: peppermill-output-gc
              args: [--limit=128, --pages=1000, --actor=kubernetes]
              resources:
                requests: { cpu: 50m, memory: 96Mi }
                limits: { memory: 256Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: config, mountPath: /etc/peppermill, readOnly: true }
          volumes:
            - name: config
              projected:
                defaultMode: 0440
                sources:
                  - secret: { name: peppermill-output-gc-database }
                  - configMap: { name: peppermill-postgres-ca, optional: true }
