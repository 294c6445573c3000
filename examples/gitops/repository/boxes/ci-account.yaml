# What `boxctl plan` needs. It can change no Box.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: box-planner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: box-planner
rules:
  - apiGroups: [boxwright.io]
    resources: [boxes]
    verbs: [get]
  - apiGroups: [boxwright.io]
    resources: [resizeplans]
    verbs: [create, get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: box-planner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: box-planner
subjects:
  - kind: ServiceAccount
    name: box-planner
