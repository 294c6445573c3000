"""The operator's watches go the way of its other calls, and it is ready only while they are open."""

import json
import math

import yaml

from boxwright.api.names import OPERATOR_READY
from tests.rig.boxctl import Boxctl
from tests.rig.replica import Replica
from tests.rig.waiting import wait_for

WATCH_ON_BOXES = r"/boxes\?.*watch"


def replica(world, kubeconfig, folder):
    """With a Lease of its own."""
    return Replica(kubeconfig, folder, "--host-selector", f"!{world.namespace}")


def test_through_a_proxy_with_a_plugin_as_another_user(
    idle_world, operator, kubeconfigs, http_proxy, tmp_path
):
    operator.stop()
    world, (user, _) = idle_world, kubeconfigs.account(role="cluster-admin")
    version = "client.authentication.k8s.io/v1beta1"
    status = {"token": kubeconfigs.account(role="cluster-admin")[1]}
    kubeconfigs.script("plugin", f"echo '{json.dumps({'apiVersion': version, 'status': status})}'")
    proxy = http_proxy.url.replace("//", "//ada:@")
    http_proxy.wanted_authorization = "Basic YWRhOg=="
    cluster = {"server": "https://api.invalid:6443", "tls-server-name": "localhost", "proxy-url": proxy}
    path = kubeconfigs.write({"exec": {"command": "./plugin", "apiVersion": version}, "as": user}, cluster)

    with replica(world, path, tmp_path) as leader:
        leader.leads()
        box = world.box("nowhere", "ghost")
        box.settles("HostNotFound")
        boxctl = Boxctl(world.cluster.env | {"KUBECONFIG": str(path)}, "-n", world.namespace)
        granted = boxctl.stdout("grant", box.name, "--max", "cores=2")

    # The guest gets the same way to the cluster, but not our login at the proxy.
    (given,) = yaml.safe_load(granted)["clusters"]
    assert given["cluster"].items() >= (cluster | {"proxy-url": http_proxy.url}).items()
    path.write_text(granted)
    http_proxy.wanted_authorization = None
    assert kubeconfigs.by_kubectl()["username"].endswith(f":boxwright-agent-{box.name}")


def test_refused_watches_end_nothing_and_it_is_not_ready_until_they_open(
    idle_world, operator, kubeconfigs, front, tmp_path
):
    operator.stop()
    world, path = idle_world, kubeconfigs.through(front)
    world.box("nowhere", "first")
    denial = front.fail(WATCH_ON_BOXES, 403, times=math.inf)
    faults = [
        front.fail(r"GET .*/boxclasses\?.*watch", 429, times=15, retry_after=0),
        front.fail(r"GET .*/boxhosts\?.*watch", 401, times=2),
        front.fail(r"GET .*/guestlists\?.*watch", 404),
        front.fail("PUT .*/boxes/", 429, times=3, retry_after=0),
        *(front.fail_within_watch(r"/resizeplans\?.*watch", code) for code in (429, 500)),
    ]
    with replica(world, path, tmp_path) as leader:
        leader.says("Leading")
        wait_for(lambda: not any(fault.times for fault in faults), timeout=60)
        wait_for(lambda: leader.get("/readyz").text == "No watch is open on boxes.\n", timeout=60)
        assert [leader.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 500]
        assert OPERATOR_READY not in leader.server.output()

        denial.times = 0
        assert leader.leads().get("/readyz").status_code == 200
        world.box("nowhere", "second").settles("HostNotFound")
        assert world.plan("third", {"host": "nowhere"})["reason"] == "HostNotFound"
        assert "Traceback" not in leader.server.output()


def test_a_standby_whose_credential_is_refused_is_not_ready(idle_world, kubeconfigs, tmp_path):
    with replica(idle_world, kubeconfigs.write({"token": "unknown"}), tmp_path) as standby:
        standby.says("Unauthorized")
        assert [standby.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 500]


def test_boxes_are_listed_once_and_again_when_the_watch_expires_which_finds_what_it_missed(
    idle_world, operator, kubeconfigs, front, tmp_path
):
    operator.stop()
    world, path, lists = idle_world, kubeconfigs.through(front), r"GET .*/boxes\?limit"
    gone = world.box("nowhere", "gone")
    denial = front.fail(WATCH_ON_BOXES, 403, times=math.inf)
    with replica(world, path, tmp_path) as leader:
        wait_for(lambda: front.count(WATCH_ON_BOXES) > 1, timeout=60)
        gone.settles("HostNotFound")

        def not_found():
            lines = leader.get("/metrics").text.splitlines()
            return next(float(line.split()[-1]) for line in lines if "HostNotFound" in line)

        counted = wait_for(not_found)
        assert front.count(lists) == 1

        gone.delete()
        front.fail_within_watch(WATCH_ON_BOXES, 410)
        denial.times = 0
        leader.leads()
        wait_for(lambda: not_found() < counted)
        assert front.count(lists) == 2


def test_a_shard_lists_every_box_if_the_search_for_its_own_takes_too_long(
    idle_world, operator, kubeconfigs, front, tmp_path
):
    operator.stop()
    world, path = idle_world, kubeconfigs.through(front)
    anothers = world.host(docker={"url": "unix:///absent"})
    world.cluster.patch("boxhosts", "", anothers, {"metadata": {"labels": {world.namespace: "yes"}}})
    box = world.box("nowhere", "ghost")
    search = front.fail(r"GET .*/boxes\?limit.*fieldSelector", 504)
    with replica(world, path, tmp_path) as leader:
        leader.leads()
        box.settles("HostNotFound")
        assert (search.times, front.count(r"/boxes\?.*watch.*fieldSelector") > 0) == (0, True)
