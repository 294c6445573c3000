"""Real XFS with project quotas. It is inside the VM, as not every kernel that runs the tests has them.

A real sshd forwards the product's commands there. Containers stay outside, and mount the same paths.
"""

import functools
import itertools
import os
import shlex
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from boxwright_backends.sizes import GI, KI
from tests.rig.sshd import Sshd
from tests.rig.vm import Vm

SIZE = 64 * GI
_FORWARDED = ("sh", "xfs_io", "xfs_quota")
_DRIVE = [
    *("-drive", "file={folder}/xfs.img,if=none,id=xfs,format=raw,cache=unsafe"),
    *("-device", "virtio-blk-pci,drive=xfs"),
]
_projects = itertools.count(100)


@functools.cache
def shared_xfs(config):
    """One boot for all of a process's tests."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    return XfsHost(stack)


class XfsHost:
    """Its paths have a space and a quote in them, which scripts must pass on whole."""

    def __init__(self, stack):
        self.vm = stack.enter_context(Vm(arguments=_DRIVE))
        with (self.vm.folder / "xfs.img").open("wb") as image:
            image.truncate(SIZE)
        self.mount = self.vm.home / "the lab's"
        self.root = self.mount / "boxes"
        self.template = f"{self.root}/{{name}}"
        self.vm.start().run(
            f"mkfs.xfs -qK /dev/vdb & modprobe xfs; wait; mkdir -p {quoted(self.mount)}\n"
            f"mount -o prjquota /dev/vdb {quoted(self.mount)}; mkdir {quoted(self.root)}"
        )
        self.path = f"{self._forwarders()}:{os.environ['PATH']}"
        folder = self.vm.home / "sshd"
        self.sshd = stack.enter_context(Sshd(folder, f'SetEnv "HOME={folder}" "PATH={self.path}"'))

    def container(self, make, hard=0, soft=0, **how):
        """From the `container` fixture, one that mounts its `directory`, which is in a new project."""
        project = next(_projects)
        directory = Directory(self, f"guest-{project}", project)
        self.vm.run(
            f"mkdir {directory}; xfs_io -c 'chproj {project}' -c 'chattr +P' {directory}\n"
            + (self.quota(f"limit -p bsoft={soft} bhard={hard} {project}") if hard or soft else "")
        )
        container = make(name=directory.path.name, binds=[f"{directory.path}:/data"], **how)
        container.directory = directory
        return container

    def quota(self, request):
        """A command line for the VM."""
        return f"xfs_quota -x -c {quoted(request)} {quoted(self.mount)}"

    @contextmanager
    def changed(self, by, *, back):
        self.vm.run(by)
        try:
            yield
        finally:
            self.vm.run(back)

    def _forwarders(self):
        folder = self.vm.home / "bin"
        folder.mkdir()
        forward = [
            sys.executable,
            "-SE",
            Path(__file__).with_name("forward.py"),
            self.vm.folder / "agent.sock",
        ]
        for program in _FORWARDED:
            (folder / program).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, forward))} {program} "$@"\n')
            (folder / program).chmod(0o755)
        return folder


class Directory:
    """The truth about a directory, read apart from the product. As text, it is its quoted path."""

    def __init__(self, host, name, project):
        self._host = host
        self.path = host.root / name
        self.project = project

    def __str__(self):
        return quoted(self.path)

    @property
    def limits(self):
        """Soft and hard, in bytes; 0 for none."""
        row = self._host.vm.run(self._host.quota(f"quota -p -v -b -n -N {self.project}")).split()
        return int(row[2]) * KI, int(row[3]) * KI

    def takes(self, size, file="data"):
        """Whether a file of this size can be written. It stays only if so."""
        where = f"{self}/{file}"
        write = f"dd if=/dev/zero of={where} bs=1M count={size} iflag=count_bytes status=none"
        said = self._host.vm.run(f"{write} 2>&1 || rm {where}")
        assert not said or "No space left on device" in said, said
        return not said


def quoted(word):
    return shlex.quote(str(word))
