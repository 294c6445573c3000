# The administrators' folder: whoever can merge here chooses what runs on hosts, and who may resize what.
apiVersion: boxwright.io/v1alpha1
kind: BoxHost
metadata:
  name: lab
spec:
  docker:
    url: tcp://lab.example.com:2376
    tlsSecret: lab-tls  # In the operator's namespace, and not in Git.
  access:
    - namespaces: [dev]
      guests: [db, web]
