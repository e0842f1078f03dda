# For approved deliveries to the Secret apps/billing-token, beside billing.yaml. The delivery account
# must be called deliver.<namespace>.<secret>, and have these rights and no others.

apiVersion: v1
kind: ServiceAccount
metadata:
  name: deliver.apps.billing-token
  namespace: peppermill-stages
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deliver.apps.billing-token
  namespace: peppermill-stages
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: peppermill-stages }
subjects:
  - { kind: ServiceAccount, name: deliver.apps.billing-token, namespace: peppermill-stages }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deliver.apps.billing-token
  namespace: apps
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: deliver-to-billing }
subjects:
  - { kind: ServiceAccount, name: deliver.apps.billing-token, namespace: peppermill-stages }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: issue.apps.billing-token
  namespace: peppermill-stages
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [deliver.apps.billing-token]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: issue.apps.billing-token
  namespace: peppermill-stages
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: issue.apps.billing-token }
subjects:
  - { kind: ServiceAccount, name: peppermill-worker-executor, namespace: peppermill }
