import pytest

from boxwright.api.quantities import show
from boxwright_backends.sizes import GI, UNLIMITED, Part
from tests.conformance.subject import Subject
from tests.rig.jail.freebsd import FreeBsd


class JailSubject(Subject):
    small = {"cores": "500m", "memory": "256Mi"}
    large = {"cores": 2, "memory": "1Gi", "disk": "4Gi"}
    ways = {"cores": "Live", "memory": "Live", "disk": "Live"}

    def __init__(self, host, freebsd):
        self.host, self.guest, self._freebsd = host, "web", freebsd
        self._jail = freebsd.add_jail("web", "pcpu:deny=50", "memoryuse:deny=256M", quota=GI)

    def size(self):
        percent, memory, quota = (cap or UNLIMITED for cap in self._jail.caps)
        amounts = (percent * 10, memory, quota)
        return {part.value: show(part, amount) for part, amount in zip(Part, amounts, strict=True)}

    def start_process(self):
        pid = self._jail.run()
        return lambda: pid in self._jail.read("processes")

    def boot(self):
        assert self._jail.read("jid")
        return self._jail.read("jid")

    def identity(self):
        return self._freebsd.read("datasets")[self._jail.dataset]["guid"]


@pytest.fixture
def jail(world, tmp_path):
    with FreeBsd(tmp_path) as freebsd:
        yield JailSubject(world.host(jail={"ssh": world.ssh(freebsd.sshd)}), freebsd)


SUBJECTS = ["jail"]
