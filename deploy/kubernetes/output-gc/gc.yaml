# Made by `deno task docs` from deploy/helm/peppermill/templates/output-gc/gc.yaml.
---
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
          labels:
            app: peppermill-output-gc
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
              image: peppermill
              resources:
                limits:
                  memory: 512Mi
                requests:
                  cpu: 50m
                  memory: 112Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              command: ["peppermill-output-gc"]
              args: ["--limit=128","--pages=1000","--actor=kubernetes"]
              volumeMounts:
                - { name: site, mountPath: /etc/peppermill, readOnly: true }
                - { name: config, mountPath: /etc/peppermill/config, readOnly: true }
          volumes:
            - name: site
              configMap:
                name: peppermill-site
                items: [{ key: site.json, path: site.json }]
            - name: config
              projected:
                defaultMode: 0440
                sources:
                  # With its file named, the Pod waits until the Secret has been filled.
                  - secret:
                      name: peppermill-output-gc-database
                      items: [{ key: output-gc.url, path: output-gc.url }]
                  - configMap: { name: peppermill-postgres-ca, optional: true }
