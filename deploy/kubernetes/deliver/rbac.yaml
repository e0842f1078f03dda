# The account of peppermill-deliver, and a namespace for its stages. Keep nothing else in that
# namespace: the account can read and delete every Secret there.

apiVersion: v1
kind: Namespace
metadata:
  name: peppermill-stages
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: peppermill-deliver
  namespace: peppermill-stages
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
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: peppermill-stages
subjects:
  - kind: ServiceAccount
    name: peppermill-deliver
    namespace: peppermill-stages
