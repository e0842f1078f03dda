# Made by `deno task docs` from deploy/helm/peppermill/templates/deliver/recover.yaml.
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: peppermill-deliver-recover
  namespace: peppermill
spec:
  schedule: "*/2 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        metadata:
          labels:
            app: peppermill-deliver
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
              command: ["peppermill-deliver"]
              args: ["recover","--limit=64","--actor=kubernetes"]
              volumeMounts:
                - { name: site, mountPath: /etc/peppermill, readOnly: true }
                - { name: config, mountPath: /etc/peppermill/config, readOnly: true }
                - { name: keyring, mountPath: /var/lib/peppermill/keyring, readOnly: true }
                - { name: account, mountPath: /var/run/peppermill/account, readOnly: true }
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
                      name: peppermill-admin-database
                      items: [{ key: admin.url, path: admin.url }]
                  - configMap: { name: peppermill-postgres-ca, optional: true }
            - name: keyring
              secret: { secretName: peppermill-keyring, defaultMode: 0440 }
            - name: account
              projected:
                defaultMode: 0440
                sources:
                  - serviceAccountToken: { path: token, expirationSeconds: 600 }
                  - configMap: { name: kube-root-ca.crt }
                  - downwardAPI:
                      items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }]
