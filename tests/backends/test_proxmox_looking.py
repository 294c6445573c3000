"""Finding guests, telling them apart, counting room, and what all that costs."""

import asyncio
import gc
import math
import weakref

import pytest

from boxwright_backends.contract import FEW_GUESTS, GuestNotFound, Refused, State, Unreachable
from boxwright_backends.sizes import CORE, GI, MI, Part
from tests.rig.proxmox import Proxmox

pytest_plugins = ["tests.rig.proxmox_lab"]

both_kinds = pytest.mark.parametrize("kind", ["lxc", "qemu"])


def add(pve, kind, *arguments, **how):
    return getattr(pve, f"add_{kind}")(*arguments, **how)


@both_kinds
async def test_identity_outlasts_everything_but_the_guest(connect, pve_backend, pve, kind):
    made = add(pve, kind, "calm-otter")
    first = await pve_backend.observe("calm-otter")
    assert (first.name, first.spellings) == ("calm-otter", {str(made.vmid)})

    made.power_off()
    made.migrate("pve2")
    made.configure(cores=4, **{made.name_key: "renamed"})
    assert (await pve_backend.observe(str(made.vmid))).boot == ""
    made.start()
    later = await connect(pve).observe(first.identity)
    assert (later.identity, later.node, later.name) == (first.identity, "pve2", "renamed")
    assert later.boot not in ("", first.boot)

    made.destroy()
    add(pve, kind, "calm-otter", vmid=made.vmid)
    assert (await pve_backend.observe(str(made.vmid))).identity != first.identity
    with pytest.raises(GuestNotFound):
        await pve_backend.set(later, Part.MEMORY, 4 * GI)
    assert pve.writes() == []


@both_kinds
async def test_a_backup_restored_in_another_cluster_is_another_guest(connect, pve, tmp_path, kind):
    original = add(pve, kind)
    (tmp_path / "other").mkdir()
    with Proxmox(tmp_path / "other") as other:
        add(other, kind).config = dict(original.config)
        here, there = [await connect(cluster).observe(str(original.vmid)) for cluster in (pve, other)]
    assert here.identity != there.identity


async def test_a_container_with_no_network_is_told_from_the_next_by_its_name(pve_backend, pve):
    old = pve.add_lxc("one", net0=None)
    first = await pve_backend.observe("one")
    old.destroy()
    pve.add_lxc("two", net0=None, vmid=old.vmid)
    assert (await pve_backend.observe(str(old.vmid))).identity != first.identity


async def test_two_guests_with_one_name_need_the_vmid_but_a_template_is_no_rival(connect, pve):
    pve.add_qemu("twin", template=1, running=False)
    first = pve.add_qemu("twin")
    assert (await connect(pve).observe("twin")).spellings == {str(first.vmid)}
    pve.add_lxc("twin", node="pve2")
    with pytest.raises(Refused, match=r"VMIDs 101, 102\. Use the VMID"):
        await connect(pve).observe("twin")
    assert (await connect(pve).observe("102")).node == "pve2"


async def test_a_name_of_digits_is_a_spelling_only_if_it_could_be_no_vmid(pve_backend, pve):
    pve.add_lxc("calm-otter", vmid=101)
    pve.add_lxc("101", vmid=113)
    pve.add_lxc("007", vmid=114)
    by_vmid, by_name, agent = await pve_backend.list_guests()
    assert (by_vmid.goes_by("101"), by_name.goes_by("101"), agent.goes_by("007")) == (True, False, True)
    assert [await pve_backend.observe(name) for name in ("101", "113", "007")] == [by_vmid, by_name, agent]


@pytest.mark.parametrize(
    "name", ["../../access/users", "", "1e2", "\u0661\u0660\u0660", "9" * 5000, "lxc/100/0"]
)
async def test_a_name_is_only_ever_compared(pve_backend, pve, name):
    pve.add_lxc()
    with pytest.raises(GuestNotFound):
        await pve_backend.observe(name)


async def test_a_guest_that_the_listing_has_no_figures_for_is_found_by_name(pve_backend, pve):
    pve.delays.cache = math.inf
    pve.add_qemu("newborn").cached = None
    assert (await pve_backend.observe("newborn")).state is State.RUNNING


async def test_a_guest_on_a_silent_node_is_not_taken_for_deleted(pve_backend, pve):
    ct = pve.add_lxc(node="pve2")
    await pve_backend.observe(ct.name)
    pve.nodes["pve2"].online = False
    pve.status_round()
    for spelling in (ct.name, str(ct.vmid)):
        with pytest.raises(Unreachable, match="pve2"):
            await pve_backend.observe(spelling)
    ct.migrate("pve1")
    assert (await pve_backend.observe(str(ct.vmid))).node == "pve1"


async def test_a_node_that_has_just_died_is_left_out_of_the_room(pve_backend, pve):
    pve.fail("/nodes/pve2/", 595, times=100)
    assert [node.name for node in await pve_backend.capacity()] == ["pve1"]


async def test_list_guests_has_stopped_ones_and_no_templates(pve_backend, pve):
    pve.add_lxc("up")
    pve.add_qemu("down", running=False)
    pve.add_qemu("template", template=1, running=False)
    assert [guest.name for guest in await pve_backend.list_guests()] == ["up", "down"]


async def test_trap_1_a_resize_shows_and_takes_room_while_the_listing_lags(pve_backend, pve):
    pve.delays.cache = math.inf
    ct = pve.add_lxc()
    before = (await pve_backend.capacity())[0].memory
    await pve_backend.set(await pve_backend.observe(ct.name), Part.MEMORY, 10 * GI)
    guest = await pve_backend.observe(ct.name)
    after = (await pve_backend.capacity())[0].memory
    assert (ct.cached["maxmem"], guest.size[Part.MEMORY]) == (2 * GI, 10 * GI)
    assert (after.used - before.used, after.counted) == (8 * GI, {guest.identity: 10 * GI})


async def test_room_is_promises_and_the_nodes_other_use_and_is_steady(pve_backend, pve):
    node, ct = pve.nodes["pve1"], pve.add_lxc(memory=8 * GI)
    pve.add_lxc(running=False)
    used = []
    for own, in_guest in [(4 * GI + MI, GI), (4 * GI - MI, 6 * GI), (4 * GI + 900 * MI, 0), (20 * GI, 0)]:
        node.own_memory = own
        ct.use(anon=in_guest)
        pve.status_round()
        used.append((await pve_backend.capacity())[0].memory.used)
    assert used == [12 * GI, 12 * GI, 12 * GI, 28 * GI]


async def test_a_resync_costs_no_call_for_a_guest_at_rest(pve_backend, pve):
    pve.delays.cache = math.inf
    guests = [add(pve, kind, node=node) for kind in ("lxc", "qemu") for node in pve.nodes for _ in range(5)]
    first = await pve_backend.list_guests()
    pve.status_round()
    pve.calls.clear()

    await pve_backend.capacity()
    assert await asyncio.gather(*(pve_backend.glance(guest.name) for guest in guests)) == first
    assert len(pve.calls) == 1 + 2 * len(pve.nodes)

    guests[0].configure(cores=8)
    pve.status_round()
    await pve_backend.capacity()
    pve.calls.clear()
    glances = await asyncio.gather(*(pve_backend.glance(guest.name) for guest in guests))
    assert (glances[0].size[Part.CORES], glances[1:]) == (8 * CORE, first[1:])
    assert len(pve.calls) <= 4


async def test_a_glance_sees_a_change_that_was_undone_before_the_listing_showed_it(pve_backend, pve):
    pve.delays.cache = math.inf
    ct = pve.add_lxc()
    ct.configure(cores=4)
    await pve_backend.observe(ct.name)
    ct.configure(cores=2)
    assert (await pve_backend.glance(ct.name)).size[Part.CORES] == 2 * CORE


async def test_a_glance_sees_a_vmid_reused_at_the_same_size_by_its_uptime(pve_backend, pve):
    old = pve.add_lxc("calm-otter")
    old.booted_at -= 3600
    first = await pve_backend.observe("calm-otter")
    old.destroy()
    pve.add_lxc("calm-otter", vmid=old.vmid)
    await pve_backend.capacity()
    assert (await pve_backend.glance("calm-otter")).identity != first.identity


async def test_a_glance_sees_a_pause(pve_backend, pve):
    vm = pve.add_qemu()
    await pve_backend.observe(vm.name)
    vm.pause()
    pve.status_round()
    await pve_backend.capacity()
    assert (await pve_backend.glance(vm.name)).state is State.PAUSED


async def test_a_task_makes_a_guest_busy_and_an_open_console_does_not(pve_backend, pve):
    vm = pve.add_qemu()
    held = pve.hold_task("resize")
    pve.client().nodes("pve1").qemu(vm.vmid).resize.put(disk="scsi0", size="40G")
    held.wait()
    assert (await pve_backend.observe(vm.name)).busy == "Proxmox is running the task resize on it."
    pve.tasks[-1].type = "vncproxy"
    assert (await pve_backend.observe(vm.name)).busy is None


async def test_trap_10_saved_state_without_its_lock_and_a_save_under_way(pve_backend, pve):
    vm = pve.add_qemu()
    vm.hibernate()
    vm.unlock()
    guest = await pve_backend.observe(vm.name)
    assert (guest.state, guest.busy) == (State.SAVED, None)
    vm.lock("suspending")
    assert "qm unlock" in (await pve_backend.observe(vm.name)).busy


async def test_nothing_is_remembered_of_a_guest_that_is_gone(pve_backend, pve):
    ct = pve.add_lxc()
    await pve_backend.shut_down(await pve_backend.observe(ct.name))
    readings = [weakref.ref(entry.info) for entry in pve_backend._observer.cache.values()]
    ct.destroy()
    await pve_backend.capacity()
    gc.collect()
    assert [reading() for reading in readings] == [None]


async def test_of_many_guests_one_is_found_with_no_new_listing_unless_it_has_moved(
    pve_backend, pve, monkeypatch
):
    monkeypatch.setattr("boxwright_backends.proxmox.listing.FRESH_SECONDS", 0)
    guest, *_ = (pve.add_lxc() for _ in range(FEW_GUESTS + 1))
    assert sum(node.guests_listed for node in await pve_backend.capacity()) == FEW_GUESTS + 1
    pve.calls.clear()
    seen = await pve_backend.examine(await pve_backend.observe(guest.name), {Part.MEMORY: 2 * GI})
    await pve_backend.set(seen, Part.MEMORY, 2 * GI)
    assert (await pve_backend.measure(await pve_backend.observe(guest.name))).size[Part.MEMORY] == 2 * GI
    assert not pve.called("/cluster/resources")
    guest.migrate("pve2")
    assert (await pve_backend.observe(guest.name)).node == "pve2"
