# Made by `deno task docs` from deploy/helm/peppermill/templates/worker-manager/manager.yaml.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: peppermill-worker-manager
  namespace: peppermill
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: peppermill-worker-manager }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-worker-manager
  namespace: peppermill
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: peppermill-worker-manager
  namespace: peppermill
spec:
  selector: { app: peppermill-worker-manager }
  ports: [{ port: 8443 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: peppermill-worker-manager
  namespace: peppermill
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app: peppermill-worker-manager }
  template:
    metadata:
      labels:
        app: peppermill-worker-manager
    spec:
      serviceAccountName: peppermill-worker-manager
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: peppermill-worker-manager }
      containers:
        - name: worker-manager
          image: peppermill
          resources:
            limits:
              memory: 320Mi
            requests:
              cpu: 50m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          command: ["peppermill-worker-manager"]
          ports: [{ containerPort: 8443 }]
          readinessProbe:
            httpGet: { path: /readyz, port: 8443, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: 8443, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 3
          # Proxies learn only after a while that a Pod is going, so SIGTERM waits for them.
          lifecycle:
            preStop:
              sleep: { seconds: 10 }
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
                  name: peppermill-worker-manager-database
                  items: [{ key: worker-manager.url, path: worker-manager.url }]
              - configMap: { name: peppermill-postgres-ca, optional: true }
              - configMap: { name: peppermill-worker-manager-keyset }
              - secret:
                  name: peppermill-worker-manager-tls
                  items:
                    - { key: tls.crt, path: worker-manager.crt }
                    - { key: tls.key, path: worker-manager.key }
