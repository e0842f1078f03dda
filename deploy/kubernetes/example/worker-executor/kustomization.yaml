apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../worker-executor/job
images:
  - name: peppermill-worker-executor
    newName: registry.example.com/peppermill-worker-executor
    newTag: 0.1.0
