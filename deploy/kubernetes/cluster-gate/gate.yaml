apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-cluster-gate
  namespace: peppermill
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: peppermill-cluster-gate
  namespace: peppermill
spec:
  replicas: 2
  selector:
    matchLabels: { app: peppermill-cluster-gate }
  template:
    metadata:
      labels: { app: peppermill-cluster-gate }
    spec:
      serviceAccountName: peppermill-cluster-gate
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: cluster-gate
          image: peppermill-cluster-gate
          ports: [{ containerPort: 7480 }]
          readinessProbe:
            httpGet: { path: /readyz, port: 7480 }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: 7480 }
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
            - { name: keyring, mountPath: /var/lib/peppermill/keyring, readOnly: true }
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - secret: { name: peppermill-runtime-database }
              - configMap: { name: peppermill-postgres-ca, optional: true }
        - name: keyring
          secret: { secretName: peppermill-keyring, defaultMode: 0440 }
---
apiVersion: v1
kind: Service
metadata:
  name: peppermill-cluster-gate
  namespace: peppermill
spec:
  selector: { app: peppermill-cluster-gate }
  ports: [{ port: 7480 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: peppermill-cluster-gate
  namespace: peppermill
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: peppermill-cluster-gate }
