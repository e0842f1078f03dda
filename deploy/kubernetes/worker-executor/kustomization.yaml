# What stays in the cluster. Whoever wants a run creates the Job in job/.

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - policy.yaml
