# Made by `deno task docs` from deploy/helm/peppermill/templates/cluster-gate/gate.yaml.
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
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-cluster-gate
  namespace: peppermill
automountServiceAccountToken: false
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: peppermill-cluster-gate
  namespace: peppermill
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: peppermill-cluster-gate }
  template:
    metadata:
      labels:
        app: peppermill-cluster-gate
    spec:
      serviceAccountName: peppermill-cluster-gate
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: cluster-gate
          image: peppermill
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 112Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          command: ["peppermill-cluster-gate"]
          ports: [{ containerPort: 7480 }]
          readinessProbe:
            httpGet: { path: /readyz, port: 7480, scheme: HTTP }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: 7480, scheme: HTTP }
            periodSeconds: 5
            timeoutSeconds: 3
          # Proxies learn only after a while that a Pod is going, so SIGTERM waits for them.
          lifecycle:
            preStop:
              sleep: { seconds: 10 }
          volumeMounts:
            - { name: site, mountPath: /etc/peppermill, readOnly: true }
            - { name: config, mountPath: /etc/peppermill/config, readOnly: true }
            - { name: keyring, mountPath: /var/lib/peppermill/keyring, readOnly: true }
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
                  name: peppermill-runtime-database
                  items: [{ key: runtime.url, path: runtime.url }]
              - configMap: { name: peppermill-postgres-ca, optional: true }
        - name: keyring
          secret: { secretName: peppermill-keyring, defaultMode: 0440 }
