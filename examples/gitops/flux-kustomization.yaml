# Applies the folder boxes/ of your copy of repository/, given a GitRepository named boxes and the namespace dev.
# The account keeps it there: with Flux's own rights, a commit to boxes/ could make a BoxHost.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: boxes
  namespace: flux-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flux-boxes
  namespace: dev
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin  # The chart adds Boxes to it.
subjects:
  - kind: ServiceAccount
    name: boxes
    namespace: flux-system
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: boxes
  namespace: flux-system
spec:
  sourceRef:
    kind: GitRepository
    name: boxes
  serviceAccountName: boxes
  path: ./boxes
  targetNamespace: dev
  interval: 10m
  prune: true  # Deleting a Box leaves its guest alone.
  wait: true
  timeout: 15m  # A restarted VM has ten minutes to boot.
