# An engine whose containers each mount /srv/boxes/NAME, a project on XFS with prjquota.
# A Box's disk is that project's quota. First make the Secret:
#   kubectl -n boxwright-system create secret generic workspaces-ssh --from-file=ssh-privatekey=id_ed25519
apiVersion: boxwright.io/v1alpha1
kind: BoxHost
metadata:
  name: workspaces
spec:
  docker:
    url: unix:///var/run/docker.sock
    ssh:
      host: workspaces.example.com
      user: root
      keySecret: workspaces-ssh
      hostKeys:
        - ssh-ed25519 AAAA...   # from /etc/ssh/ssh_host_ed25519_key.pub
    diskQuota:
      directory: /srv/boxes/{name}
  access:
    - namespaces: [default]
      guests: ["*"]
      classes: [default, fine]
  reserve:
    disk: 20Gi
