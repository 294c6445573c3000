# Applies the folder boxes/ of your copy of repository/.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: boxes
  namespace: argocd
spec:
  project: default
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
    syncOptions: [ServerSideApply=true, CreateNamespace=true]
