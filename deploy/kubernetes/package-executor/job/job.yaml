# Made by `deno task docs` from deploy/helm/peppermill/templates/package-executor/job/job.yaml.
---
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
      labels:
        app: peppermill-package-executor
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
          command: ["peppermill-package-executor"]
          volumeMounts:
            - { name: site, mountPath: /etc/peppermill, readOnly: true }
            - { name: config, mountPath: /etc/peppermill/config, readOnly: true }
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
                  name: peppermill-package-executor-database
                  items: [{ key: package-executor.url, path: package-executor.url }]
              - configMap: { name: peppermill-postgres-ca, optional: true }
              - configMap: { name: peppermill-publishers }
              - secret: { name: peppermill-registries, optional: true }
        - name: account
          projected:
            defaultMode: 0440
            sources:
              - serviceAccountToken: { path: token, expirationSeconds: 600 }
              - configMap: { name: kube-root-ca.crt }
              - downwardAPI:
                  items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }]
