apiVersion: v2
name: boxwright
description: A Kubernetes operator that resizes existing containers and VMs in place
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
