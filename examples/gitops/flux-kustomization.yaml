# Applies the folder boxes/ of your copy of repository/, given a GitRepository named boxes.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: boxes
  namespace: flux-system
spec:
  sourceRef:
    kind: GitRepository
    name: boxes
  path: ./boxes
  targetNamespace: dev
  interval: 10m
  prune: true  # Deleting a Box leaves its guest alone.
  wait: true
  timeout: 15m  # A restarted VM has ten minutes to boot.
