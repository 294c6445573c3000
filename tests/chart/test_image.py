"""The Dockerfile's image, run as the installed chart's pods would be."""

import json
import re

import pytest

from boxwright.api.names import OPERATOR_NAMESPACE, OPERATOR_READY
from boxwright_backends.sizes import MI
from tests.rig import tools
from tests.rig.helm import PodTemplate, refusals, token_of
from tests.rig.pod import Pod, build_image
from tests.rig.sshd import Sshd
from tests.rig.world import now_term

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def image(cluster, audit, dockerd):
    name = PodTemplate(cluster, "boxwright").container["image"]
    build_image(dockerd, name)
    return name


@pytest.fixture
def pod(cluster, dockerd, image, container, tmp_path):
    """Starts a Deployment's pod. The fixture `container` removes it."""
    started = []

    def start(deployment):
        started.append(pod := Pod(cluster, dockerd, deployment, tmp_path))
        pod.wait_until(pod.passes_its_probes)
        return pod

    yield start
    for each in started:
        print(each.log())


def test_two_replicas_work_as_non_root_on_a_read_only_file_system(
    idle_world, dockerd, container, pod, tmp_path
):
    world, near, far = idle_world, container(), container()
    before = refusals(world.cluster)
    leader = pod("boxwright")
    leader.wait_until(lambda: OPERATOR_READY in leader.log())
    standby = pod("boxwright")
    assert leader.python("import os; print(os.stat('/proc/1').st_uid)") == "65532"
    assert "Read-only file system" in leader.python("open('/opt/boxwright/new', 'w')")

    # Both ways in need files in /tmp, and SSH needs a user name.
    with Sshd(tmp_path / "sshd") as sshd:
        by_tls = world.host(docker={"url": dockerd.tls_url, "tlsSecret": world.secret(dockerd.tls_secret)})
        by_ssh = world.host(docker={"url": dockerd.url, "ssh": world.ssh(sshd)})
        box = world.adopt(by_tls, near.name, {"memory": "300Mi"})
        world.adopt(by_ssh, far.name, {"memory": "300Mi"})
        assert near.size == far.size == (1, 300 * MI)

        assert OPERATOR_READY not in standby.log()
        assert leader.terminate() == 0
        standby.wait_until(lambda: OPERATOR_READY in standby.log())
        started = near.started_at
        box.ask(memory="400Mi", allow_restart=now_term())
        box.has_history("Done", "Done", timeout=90)
        assert near.size == (1, 400 * MI)
        assert near.started_at not in (None, started)
        assert standby.terminate() == 0

    assert refusals(world.cluster) == before
    levels = {json.loads(line)["level"] for each in (leader, standby) for line in each.log().splitlines()}
    assert levels <= {"INFO", "WARNING"}


def test_the_panel_acts_as_each_caller(cluster, pod):
    panel = pod("boxwright-panel")

    def status(account, host="boxes.example.com"):
        token = token_of(cluster, OPERATOR_NAMESPACE, account)
        return panel.get("/sandboxes/absent", Host=host, Authorization=f"Bearer {token}").status_code

    assert panel.get("/main.js", Host=f"boxwright-panel.{OPERATOR_NAMESPACE}.svc").ok
    assert not panel.get("/main.js", Host="other.example.com").ok
    assert panel.get("/sandboxes/absent").status_code == 401
    assert (status("boxwright-panel"), status("boxwright")) == (403, 404)
    assert panel.terminate() == 0


def test_the_image_has_the_pinned_runtime_packages_and_no_tools(dockerd, image, container):
    assert dockerd.api.inspect_image(image)["Config"]["User"] == "65532:65532"
    code = "import importlib.metadata as m; print(*(f'{d.name}=={d.version}' for d in m.distributions()))"
    listing = dockerd.api.create_container(
        image, ["-c", code], entrypoint="python", host_config={"NetworkMode": "none"}
    )
    dockerd.api.start(listing)
    dockerd.api.wait(listing)
    installed = dict(each.split("==") for each in dockerd.api.logs(listing).decode().split())
    installed = {name.lower().replace("_", "-"): version for name, version in installed.items()}
    pins = dict(re.findall(r"^(\S+)==(\S+)", (tools.ROOT / "requirements.txt").read_text(), re.MULTILINE))
    assert installed.pop("boxwright") == image.partition(":")[2]
    assert installed.items() <= pins.items()
    assert not installed.keys() & {"hatchling", "mypy", "pip", "playwright", "pytest"}
