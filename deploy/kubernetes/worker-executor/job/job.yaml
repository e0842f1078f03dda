# Made by `deno task docs` from deploy/helm/peppermill/templates/worker-executor/job/job.yaml.
---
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
      labels:
        app: peppermill-worker-executor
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
          command: ["peppermill-worker-executor"]
          args: ["--command","/var/lib/peppermill/import/command.json"]
          volumeMounts:
            - { name: site, mountPath: /etc/peppermill, readOnly: true }
            - { name: config, mountPath: /etc/peppermill/config, readOnly: true }
            - { name: keyring, mountPath: /var/lib/peppermill/keyring, readOnly: true }
            - { name: command, mountPath: /var/lib/peppermill/import, readOnly: true }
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
                  name: peppermill-worker-executor-database
                  items: [{ key: worker-executor.url, path: worker-executor.url }]
              - configMap: { name: peppermill-postgres-ca, optional: true }
        - name: keyring
          secret: { secretName: peppermill-active-pepper, defaultMode: 0440 }
        - name: command
          configMap: { name: peppermill-command }
        - name: account
          projected:
            defaultMode: 0440
            sources:
              - serviceAccountToken: { path: token, expirationSeconds: 600 }
              - configMap: { name: kube-root-ca.crt }
              - downwardAPI:
                  items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }]
