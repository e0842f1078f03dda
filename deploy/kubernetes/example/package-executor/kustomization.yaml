apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../package-executor/job
images:
  - name: peppermill
    newName: registry.example.com/peppermill
    newTag: 0.1.0
