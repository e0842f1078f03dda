# A policy sees an address after a Service has been resolved: take the API server's from
# `kubectl get endpointslices kubernetes`.

apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: peppermill-executors
  namespace: peppermill
spec:
  podSelector:
    matchExpressions:
      - key: app
        operator: In
        values: [peppermill-worker-executor, peppermill-package-executor]
  policyTypes: [Egress]
  egress:
    - to: [{ ipBlock: { cidr: 192.0.2.10/32 } }] # the API server
      ports: [{ port: 6443 }]
    - to: [{ ipBlock: { cidr: 192.0.2.20/32 } }] # PostgreSQL
      ports: [{ port: 5432 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: peppermill-registry
  namespace: peppermill
spec:
  podSelector:
    matchLabels: { app: peppermill-package-executor }
  policyTypes: [Egress]
  egress:
    - to: [{ ipBlock: { cidr: 192.0.2.30/32 } }] # the registry
      ports: [{ port: 443 }]
