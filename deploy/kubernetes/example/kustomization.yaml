# Every base but the namespace is opt-in. The worker executor needs deliver, which finishes its work.

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../namespace
  - ../cluster-gate
  - ../worker-manager
  - ../package-manager
  - ../deliver
  - ../worker-executor
  - ../package-executor
  - ../output-gc
  - egress.yaml
images:
  - name: peppermill
    newName: registry.example.com/peppermill
    newTag: 0.1.0
