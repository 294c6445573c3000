"""From `boxctl host add microsandbox` to a resized sandbox, on the real msb behind a real sshd."""

from tests.rig.microsandbox.real import RealHome
from tests.rig.sshd import Sshd


def test_add_adopt_kinds_and_resize(world, boxctl, tmp_path):
    host = world.namespace
    with Sshd(tmp_path) as sshd, RealHome() as real:
        name = real.add("calm-otter", "--memory=512M", "--root-disk=1G")
        (tmp_path / "id").write_bytes(sshd.secret_data["ssh-privatekey"])
        login = ["--ssh", f"{sshd.ssh['user']}@127.0.0.1:{sshd.port}", "--ssh-key", tmp_path / "id", "--yes"]
        add = ["host", "add", "microsandbox", host, *login, "--program", real.program]
        try:
            assert "not an absolute path" in boxctl(*add, "--home", "~/sandboxes", exits=2)
            assert f"namespace {world.namespace}: 1." in boxctl(*add, "--home", real.home)
            assert "cores 1, memory 512Mi, disk 1Gi" in boxctl("adopt", host, name)
            assert "disk grows live" in next(line for line in boxctl("kinds").splitlines() if host in line)
            boxctl("resize", name, "--memory", "256Mi")
            assert real.config(name)["resources"]["memory_mib"] == 256
        finally:
            world.cluster.kubectl("delete", "boxhost", host, "--ignore-not-found")
