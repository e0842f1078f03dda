# Made by `deno task docs` from deploy/helm/peppermill/templates/deliver/rbac.yaml.
---
# A namespace for the stages of deliveries. Keep nothing else in it: every account that delivers can
# read and delete every Secret there.
apiVersion: v1
kind: Namespace
metadata:
  name: peppermill-stages
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-deliver
  namespace: peppermill
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: peppermill-stages
  namespace: peppermill-stages
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: peppermill-stages
  namespace: peppermill-stages
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: peppermill-stages }
subjects:
  - { kind: ServiceAccount, name: peppermill-deliver, namespace: peppermill }
