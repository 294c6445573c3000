"""Adding a Mac, adopting its VMs, and asking what they can do."""

from tests.rig.tart import Mac


def test_host_add_adopt_and_kinds(world, boxctl, tmp_path):
    name = world.namespace
    with Mac(tmp_path) as mac:
        mac.add("ubuntu").start("--net-softnet")
        mac.add("sequoia", macos=True)
        (tmp_path / "id").write_bytes(mac.sshd.secret_data["ssh-privatekey"])
        login = f"{mac.sshd.ssh['user']}@127.0.0.1:{mac.sshd.port}"
        add = ["host", "add", "tart", name, "--ssh", login, "--ssh-key", tmp_path / "id", "--yes"]
        assert "GLOB=FLAGS" in boxctl(*add, "--run=--dir=/src", exits=2)
        try:
            assert mac.sshd.host_key.get_fingerprint() in boxctl(*add, "--run", "ubuntu=--net-softnet")
            adopted = boxctl("adopt", name, "--all")
            assert ("Adopted ubuntu" in adopted, "Adopted sequoia" in adopted) == (True, True)
            assert "disk grows by restart" in boxctl("kinds")
            boxes = world.cluster.get("boxes", name)["items"]
            disks = {box["metadata"]["name"]: box["status"]["ways"]["disk"]["grow"] for box in boxes}
            assert disks == {"ubuntu": "Restart", "sequoia": "Never"}
            runs = world.cluster.get("boxhosts", "", name)["spec"]["tart"]["runs"]
            assert runs == [{"guests": ["ubuntu"], "flags": ["--net-softnet"]}]
        finally:
            world.cluster.kubectl("delete", "boxhost", name, "--ignore-not-found")
