"""A home of sandboxes for the scripted msb."""

import json
import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from tests.rig.microsandbox.sandbox_files import store


class Home:
    """An MSB_HOME, and the program that serves it."""

    def __init__(self, program, home):
        self.program, self.home = program, home

    def settings(self, **changes):
        return {"program": str(self.program), "home": str(self.home), **changes}

    def msb(self, *arguments, check=True, **variables):
        env = {"PATH": os.environ["PATH"], "MSB_HOME": str(self.home), "MSB_BACKEND": "local", **variables}
        done = subprocess.run(
            [self.program, *arguments], env=env, capture_output=True, text=True, timeout=120
        )
        assert not (check and done.returncode), done.stderr
        return done


class ScriptedHome(Home):
    def __init__(self, folder):
        super().__init__(folder / "msb", folder / "msb home")
        (self.home / "sandboxes").mkdir(parents=True)
        python, rig = (
            shlex.quote(str(path)) for path in (Path(sys.executable).resolve(), Path(__file__).parent)
        )
        self.program.write_text(f'#!/bin/sh\npython={python} rig={rig}\n. "$rig/msb.sh"\n')
        self.program.chmod(0o755)

    def add(
        self, name="box", *, cpus=1, memory=1024, disk=2048, max_cpus=0, max_memory=0, running=True, **state
    ):
        size = {"cpus": cpus, "max_cpus": max_cpus or cpus, "disk": disk}
        size |= {"memory_mib": memory, "max_memory_mib": max_memory or memory}
        box = ScriptedSandbox(self.home / "sandboxes" / name)
        box.boot_mark.parent.mkdir(parents=True, exist_ok=True)
        box.write(
            {"name": name, "created_at": datetime.now(UTC).isoformat(), "status": "Stopped", "boots": 0}
            | {"saved": size, "active": None, "allocated": 2**20, "ephemeral": False, "secrets": []}
            | {"quirks": [], "most_memory_to_start": 2**32, "least_memory_to_answer": 0}
        )
        if running:
            self.msb("start", name)
        box.update(**state)
        return box

    def take_calls(self):
        log = self.home / "calls"
        calls = log.read_text().splitlines()
        log.write_text("")
        return calls

    def take_writes(self):
        writes = (call for call in self.take_calls() if call.startswith(("modify", "start", "stop")))
        return [call.removesuffix(" --format=json") for call in writes if "--dry-run" not in call]


class ScriptedSandbox:
    def __init__(self, folder):
        self.name = folder.name
        self.boot_mark = folder / "runtime/runtime-boot-id"
        self._file = folder / "state.json"

    def __getitem__(self, key):
        return json.loads(self._file.read_text())[key]

    def update(self, **changes):
        self.write(json.loads(self._file.read_text()) | changes)

    def write(self, state):
        store(self._file.parent, state)

    def figures(self, which):
        """Cores, their maximum, memory, its maximum, and the disk: `saved`, `active` or `inside`."""
        size = self[which]
        return tuple(size[key] for key in ("cpus", "max_cpus", "memory_mib", "max_memory_mib", "disk"))
