apiVersion: boxwright.io/v1alpha1
kind: Box
metadata:
  name: db
  # For a size that needs a restart, add this in the same commit:
  # annotations:
  #   boxwright.io/allow-restart: cores=4,memory=8Gi
spec:
  host: lab
  size:
    cores: 2
    memory: 4Gi
