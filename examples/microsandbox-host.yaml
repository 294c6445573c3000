# The sandboxes of the user dev on another machine. Make the Secret first:
#   kubectl -n boxwright-system create secret generic sandboxes-ssh --from-file=ssh-privatekey=id_ed25519
apiVersion: boxwright.io/v1alpha1
kind: BoxHost
metadata:
  name: sandboxes
spec:
  microsandbox:
    program: /home/dev/.microsandbox/bin/msb
    home: /home/dev/.microsandbox
    ssh:
      host: sandboxes.example.com
      user: dev
      keySecret: sandboxes-ssh
      hostKeys: ["ssh-ed25519 AAAA..."]  # the host's /etc/ssh/ssh_host_ed25519_key.pub
  access:
    - namespaces: [default]
      guests: ["*"]
