# Made by `deno task docs` from deploy/helm/peppermill/templates/package-executor/policy.yaml.
---
# DNS alone, until the exact addresses that the executor needs are added.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: peppermill-package-executor
  namespace: peppermill
spec:
  podSelector:
    matchLabels: { app: peppermill-package-executor }
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
          podSelector:
            matchLabels: { k8s-app: kube-dns }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
