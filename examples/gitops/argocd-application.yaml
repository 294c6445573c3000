# Applies the folder boxes/ of your copy of repository/ to the namespace dev, which must exist.
# The project keeps it there: under `default`, a commit to boxes/ could make a BoxHost.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: boxes
  namespace: argocd
spec:
  sourceRepos: [https://git.example.com/platform/boxes.git]
  destinations:
    - server: https://kubernetes.default.svc
      namespace: dev
  clusterResourceWhitelist: []
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: boxes
  namespace: argocd
spec:
  project: boxes
  source:
    repoURL: https://git.example.com/platform/boxes.git
    targetRevision: main
    path: boxes
  destination:
    server: https://kubernetes.default.svc
    namespace: dev
  syncPolicy:
    automated:
      prune: true  # Deleting a Box leaves its guest alone.
      selfHeal: true
    syncOptions: [ServerSideApply=true]
