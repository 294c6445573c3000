"""The real operator, boxctl and panel, on a stand-in FreeBSD host."""

import pytest

from boxwright_backends.sizes import GI, MI
from tests.rig.jail.freebsd import DATASET, FreeBsd
from tests.rig.panel import Panel
from tests.rig.waiting import wait_for


@pytest.fixture
def freebsd(tmp_path):
    with FreeBsd(tmp_path) as freebsd:
        yield freebsd


@pytest.fixture
def lab(world, freebsd):
    return world.host(jail={"ssh": world.ssh(freebsd.sshd)})


@pytest.fixture
def name(world):
    yield world.namespace
    world.cluster.kubectl("delete", "boxhost", world.namespace, "--ignore-not-found")


def test_host_add_adopt_and_kinds(boxctl, freebsd, name, tmp_path):
    freebsd.add_jail("web", "pcpu:deny=150", "memoryuse:deny=768M", quota=2 * GI)
    (tmp_path / "id").write_bytes(freebsd.sshd.secret_data["ssh-privatekey"])
    login = f"{freebsd.sshd.ssh['user']}@127.0.0.1:{freebsd.sshd.port}"
    add = ["host", "add", "jail", name, "--ssh", login, "--ssh-key", tmp_path / "id", "--yes", "--dataset"]
    assert "like zroot/jails/{name}" in boxctl(*add, "zroot/jails", exits=2)
    said = boxctl(*add, DATASET)
    assert (freebsd.sshd.host_key.get_fingerprint() in said, "memory cap is soft" in said) == (True, True)
    assert "cores 1500m, memory 768Mi, disk 2Gi; class fine" in boxctl("adopt", name, "--all")
    (kind,) = [host for host in boxctl.json("kinds")["hosts"] if host["name"] == name]
    assert (kind["backend"], kind["ways"]["disk"]) == ("jail", {"grow": "Live", "shrink": "Live"})
    assert not freebsd.writes


def test_limits_over_http(world, lab, freebsd, tmp_path):
    jail = freebsd.add_jail("e2b-a1b2c3d4e5f6", "maxproc:deny=100")
    theirs, burner = freebsd.rules, jail.run()
    with Panel(world, tmp_path, "--sandbox-host", lab, "--sandbox-guest", "e2b-{id}") as panel:

        def patch(body):
            return panel.ask("PATCH", "/sandboxes/a1b2c3d4e5f6/limits", body).json()

        limits = {"cpuCount": 150, "memoryMB": 768, "diskSizeMB": 2048}
        assert patch(limits) == {"sandboxID": "a1b2c3d4e5f6", **limits}
        assert jail.caps == (150, 768 * MI, 2 * GI)
        assert list(patch({"cpu_count": 60, "memory_mb": 192, "disk_size_mb": 128}).values())[1:] == [
            60,
            192,
            128,
        ]
        assert (jail.caps, jail.write(256 * MI)) == ((60, 192 * MI, 128 * MI), False)
        assert list(patch(dict.fromkeys(limits, 0)).values())[1:] == [0, 0, 0]
        assert (jail.caps, jail.write(256 * MI)) == ((None, None, None), True)
        assert (freebsd.rules, jail.read("processes")) == (theirs, [burner])

        freebsd.reboot(accounting=0)
        refused = patch(limits)
        assert (refused["reason"], "kern.racct.enable=1" in refused["message"]) == ("NotResizable", True)
        assert (jail.caps, list(patch({}).values())[1:]) == ((None, None, None), [0, 0, 0])


def test_caps_are_put_back_after_a_reboot_and_not_claimed_while_accounting_is_off(
    idle_world, operator, freebsd
):
    world = idle_world
    operator.start(resync=1)
    jail = freebsd.add_jail("web", "pcpu:deny=150", "memoryuse:deny=768M", quota=2 * GI)
    lab = world.host(jail={"ssh": world.ssh(freebsd.sshd)})
    box = world.adopt(lab, "web", {"cores": "1.5", "memory": "768Mi", "disk": "2Gi"})

    freebsd.sshd.stop()
    freebsd.reboot(accounting=0)
    freebsd.sshd.start()
    box.settles("NotResizable", "Put kern.racct.enable=1 in /boot/loader.conf", timeout=60)
    assert box.status["size"] == {"cores": "unlimited", "memory": "unlimited", "disk": "2Gi"}

    freebsd.reboot()
    box.has_history("Done", timeout=60)
    box.settles("AtSize")
    assert freebsd.writes == ["rctl -a jail:web:pcpu:deny=150", f"rctl -a jail:web:memoryuse:deny={768 * MI}"]
    assert jail.caps == (150, 768 * MI, 2 * GI)
    wait_for(lambda: "Drifted" in [reason for _, reason in box.events()])
