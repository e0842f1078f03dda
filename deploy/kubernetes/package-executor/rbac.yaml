# Made by `deno task docs` from deploy/helm/peppermill/templates/package-executor/rbac.yaml.
---
apiVersion: v1
kind: Namespace
metadata:
  name: peppermill-packages
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-package-executor
  namespace: peppermill
automountServiceAccountToken: false
---
# The package executor can read, make and replace the active pointers, and do nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: peppermill-pointers
  namespace: peppermill-packages
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: peppermill-pointers
  namespace: peppermill-packages
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: peppermill-pointers }
subjects:
  - { kind: ServiceAccount, name: peppermill-package-executor, namespace: peppermill }
