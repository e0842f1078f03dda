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
  - name: peppermill-cluster-gate
    newName: registry.example.com/peppermill-cluster-gate
    newTag: 0.1.0
  - name: peppermill-worker-manager
    newName: registry.example.com/peppermill-worker-manager
    newTag: 0.1.0
  - name: peppermill-package-manager
    newName: registry.example.com/peppermill-package-manager
    newTag: 0.1.0
  - name: peppermill-deliver
    newName: registry.example.com/peppermill-deliver
    newTag: 0.1.0
  - name: peppermill-output-gc
    newName: registry.example.com/peppermill-output-gc
    newTag: 0.1.0
