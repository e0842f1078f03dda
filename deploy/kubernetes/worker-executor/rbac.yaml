# Made by `deno task docs` from deploy/helm/peppermill/templates/worker-executor/rbac.yaml.
---
# The executor's own account, the issuer, has no right here. Each target grants it one: to ask for a
# token of that target's delivery account. See deploy/kubernetes/example-worker/approved.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-worker-executor
  namespace: peppermill
automountServiceAccountToken: false
