"""Finding guests in a cluster, and its room, through the operator."""

import pytest

from boxwright_backends.sizes import GI
from tests.rig.proxmox_lab import host_for, least_token
from tests.rig.waiting import wait_for

pytest_plugins = ["tests.rig.proxmox_lab"]


def test_a_name_and_a_vmid_are_one_guest(world, pve, pve_host):
    ct = pve.add_lxc("calm-otter")
    world.adopt(pve_host, ct.vmid, name="a-first")
    world.box(pve_host, "calm-otter", name="b-second").settles("GuestClaimed", "a-first")


def test_trap_13_a_guest_is_followed_to_another_node_even_in_mid_resize(world, pve, pve_host):
    ct = pve.add_lxc(running=False)
    box = world.adopt(pve_host, ct.name)
    bound = box.status["guest"]
    writing = pve.hold("PUT .*/config")
    box.ask(cores=4, memory="4Gi")
    writing.wait()
    ct.migrate("pve2")
    writing.release()
    box.settles("AtSize")
    assert (ct.config["cores"], ct.config["memory"], box.outcomes) == (4, 4096, ["Done"])
    assert box.status["guest"] == bound


def test_trap_13_a_deleted_guest_is_not_found_though_no_404_comes(world, pve, pve_host):
    ct = pve.add_lxc()
    box = world.adopt(pve_host, ct.name)
    ct.destroy()
    box.ask(cores=4)
    box.settles("GuestNotFound", "VM.Audit")


def test_a_guest_that_only_reuses_the_vmid_is_left_alone(world, pve, pve_host):
    old = pve.add_lxc("calm-otter")
    box = world.adopt(pve_host, old.vmid, {"cores": 2})
    old.destroy()
    pve.add_lxc("database", vmid=old.vmid, cores=8)
    box.ask(cores=4)
    box.settles("GuestReplaced")
    assert pve.writes() == []


def test_a_guest_made_again_under_its_name_is_still_the_boxs(world, pve, pve_host):
    old = pve.add_lxc("calm-otter")
    box = world.adopt(pve_host, "calm-otter")
    old.destroy()
    new = pve.add_lxc("calm-otter", vmid=200, node="pve2")
    box.ask(memory="4Gi")
    box.settles("AtSize")
    assert new.memory == 4 * GI


def test_room_is_counted_on_the_guests_own_node(world, pve):
    for node in pve.nodes.values():
        node.memory, node.own_memory = 16 * GI, 0
    neighbour = pve.add_lxc(memory=12 * GI)
    crowded, alone = pve.add_lxc(), pve.add_lxc(node="pve2")
    host = host_for(world, pve, spec={"memoryPercent": 100})
    waiting = world.box(host, crowded.name, {"memory": "8Gi"})
    waiting.settles("NoRoom", "2Gi free")
    world.adopt(host, alone.name, {"memory": "8Gi"})
    assert [node["name"] for node in world.host_status(host)["nodes"]] == ["pve1", "pve2"]
    neighbour.power_off()
    waiting.settles("AtSize")
    assert crowded.memory == 8 * GI


def test_a_disk_needs_room_on_its_own_storage(world, pve, pve_host):
    pve.storage("local-lvm").used = 1020 * GI
    world.box(pve_host, pve.add_lxc().name, {"disk": "16Gi"}).settles("NoRoom", "4Gi free")
    world.adopt(pve_host, pve.add_lxc(storage="local-zfs").name, {"disk": "16Gi"})


def test_restart_slots_are_per_node(world, pve, pve_host):
    first, second, elsewhere = pve.add_qemu(), pve.add_qemu(), pve.add_qemu(node="pve2")
    always = {"boxwright.io/allow-restart": "always"}
    slow = pve.hold_task(f"qmstart {first.vmid}")
    world.box(pve_host, first.name, {"cores": 4}, annotations=always)
    slow.wait()
    queued = world.box(pve_host, second.name, {"cores": 4}, annotations=always)
    queued.settles("RestartQueued")
    world.adopt(pve_host, elsewhere.name, {"cores": 4}, annotations=always)
    assert second.boots == 1
    slow.release()
    queued.settles("AtSize")
    assert (first.cores, second.cores, elsewhere.cores) == (4, 4, 4)


def test_an_offline_node_stops_only_its_own_guests(world, pve):
    here, there = pve.add_lxc(), pve.add_lxc(node="pve2")
    pve.nodes["pve2"].online = False
    pve.status_round()
    host = host_for(world, pve)
    world.adopt(host, here.name, {"cores": 4})
    box = world.box(host, there.name, {"memory": "4Gi"})
    box.settles("HostUnreachable", "pve2")
    pve.nodes["pve2"].online = True
    box.settles("AtSize")
    assert there.memory == 4 * GI


def test_a_refused_token_is_reported_and_never_shown(world, operator, pve):
    token = least_token(pve)
    token.expired = True
    box = world.box(host_for(world, pve, token), pve.add_lxc().name)
    box.settles("HostUnreachable", "does not accept the token")
    assert token.secret not in str(box.get()) + operator.server.output()


def test_resyncs_at_rest_ask_nothing_of_any_guest(world, operator, pve, pve_host):
    operator.start(resync=1)
    boxes = [world.box(pve_host, add().name) for add in [pve.add_lxc, pve.add_qemu] * 5]
    for box in boxes:
        box.settles("AtSize")
    pve.calls.clear()
    wait_for(lambda: len(pve.called("/nodes/pve1/status")) >= 4)
    assert pve.called("/lxc|/qemu|/tasks|/content") == []


@pytest.mark.parametrize(
    ("kind", "size", "most"),
    [
        ("lxc", {"memory": "4Gi"}, 50),
        ("lxc", {"cores": 4, "memory": "4Gi", "disk": "40Gi"}, 100),
        ("qemu", {"disk": "40Gi"}, 100),
        ("qemu", {"cores": 4, "memory": "4Gi"}, 150),
    ],
    ids=["LXC memory", "LXC, all parts", "VM disk", "VM restart"],
)
def test_calls_a_resize(world, pve, pve_host, kind, size, most):
    guest = getattr(pve, f"add_{kind}")()
    box = world.adopt(pve_host, guest.name, annotations={"boxwright.io/allow-restart": "always"})
    pve.delays.boot = 0
    pve.calls.clear()
    box.ask(**size)
    box.has_history("Done")
    polls = pve.called("/tasks/UPID|exec-status")
    assert len(pve.calls) - len(polls) <= most
