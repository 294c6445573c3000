"""The room of an engine with many containers is exact, though only those that changed are read."""

import pytest

from boxwright_backends import cgroup
from boxwright_backends.docker import running
from boxwright_backends.docker.settings import DockerSettings
from boxwright_backends.sizes import MI


@pytest.fixture
async def promised(proxy, monkeypatch):
    """Reads the room. Returns each limit in Mi, and whether the containers were listed for that."""
    monkeypatch.setattr(running, "FEW_GUESTS", 0)
    backend = DockerSettings(url=proxy.url).connect({})

    async def promised():
        proxy.calls.clear()
        (node,) = await backend.capacity()
        limits = sorted(limit // MI for limit in node.memory.counted.values())
        return limits, bool(proxy.count("containers/json"))

    yield promised
    await backend.close()


async def test_each_change_shows_at_once_with_no_list(promised, container, dockerd, proxy):
    idle, resized = container(mem_limit="100m"), container(mem_limit="200m")
    assert await promised() == ([100, 200], True)
    resized.update(300 * MI)
    assert await promised() == ([100, 300], False)
    assert not proxy.count(idle.inspection["Id"])
    container(mem_limit="400m")
    dockerd.api.remove_container(resized.name, force=True)
    assert await promised() == ([100, 400], False)
    dockerd.api.kill(idle.name)
    dockerd.api.wait(idle.name)
    assert await promised() == ([400], False)


async def test_all_are_read_again_when_the_log_has_a_gap(promised, container, dockerd):
    guest = container(mem_limit="100m")
    assert await promised() == ([100], True)
    guest.update(200 * MI)
    # The engine keeps its last 256 events.
    for _ in range(260):
        dockerd.api.exec_create(guest.name, ["true"])
    assert await promised() == ([200], True)
    assert await promised() == ([200], False)


async def test_all_are_read_each_time_where_the_log_is_refused(promised, container, proxy):
    guest = container(mem_limit="100m")
    proxy.inject("/events", status=403)
    assert await promised() == ([100], True)
    guest.update(200 * MI)
    assert await promised() == ([200], True)
    assert not proxy.count("/events")


async def test_a_write_to_a_local_cgroup_shows_at_once(promised, container, dockerd):
    guest = container(mem_limit="100m")
    assert await promised() == ([100], True)
    inspection = guest.inspection
    files = cgroup.locate(
        inspection["Id"], inspection["State"]["Pid"], int(dockerd.api.info()["CgroupVersion"])
    )
    (limit,) = (file for file in files if file.name in ("memory.max", "memory.limit_in_bytes"))
    limit.write_text(str(150 * MI))
    assert await promised() == ([150], False)
