apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-package-manager
  namespace: peppermill
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: peppermill-package-manager
  namespace: peppermill
spec:
  replicas: 2
  # With two nodes, a third replica would have nowhere to start.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app: peppermill-package-manager }
  template:
    metadata:
      labels: { app: peppermill-package-manager }
    spec:
      serviceAccountName: peppermill-package-manager
      automountServiceAccountToken: false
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
                matchLabels: { app: peppermill-package-manager }
      containers:
        - name: package-manager
          image: peppermill-package-manager
          ports: [{ containerPort: 8443 }]
          readinessProbe:
            httpGet: { path: /readyz, port: 8443, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: 8443, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 3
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
              - secret: { name: peppermill-package-manager-database }
              - configMap: { name: peppermill-postgres-ca, optional: true }
              - configMap: { name: peppermill-package-manager-keyset }
              - secret:
                  name: peppermill-package-manager-tls
                  items:
                    - { key: tls.crt, path: package-manager.crt }
                    - { key: tls.key, path: package-manager.key }
---
apiVersion: v1
kind: Service
metadata:
  name: peppermill-package-manager
  namespace: peppermill
spec:
  selector: { app: peppermill-package-manager }
  ports: [{ port: 8443 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: peppermill-package-manager
  namespace: peppermill
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: peppermill-package-manager }
