apiVersion: boxwright.io/v1alpha1
kind: Box
metadata:
  name: web
spec:
  host: lab
  size:
    preset: small
