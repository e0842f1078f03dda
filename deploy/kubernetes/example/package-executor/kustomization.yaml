apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../package-executor/job
images:
  - name: peppermill-package-executor
    newName: registry.example.com/peppermill-package-executor
    newTag: 0.1.0
