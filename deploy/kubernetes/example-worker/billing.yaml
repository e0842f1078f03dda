# One Worker's side: an empty Secret, the right to fill it, and a Deployment that mounts it.

apiVersion: v1
kind: Secret
metadata:
  name: billing-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deliver-to-billing
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [billing-token]
    verbs: [get, update]
  # Only for --deployment.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [billing]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deliver-to-billing
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: deliver-to-billing
subjects:
  - kind: ServiceAccount
    name: peppermill-deliver
    namespace: peppermill
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  selector:
    matchLabels: { app: billing }
  template:
    metadata:
      labels: { app: billing }
    spec:
      containers:
        - name: billing
          image: billing
          volumeMounts:
            # The folder, with no subPath: a subPath never sees a new token.
            - { name: token, mountPath: /run/peppermill, readOnly: true }
      volumes:
        - name: token
          secret: { secretName: billing-token }
