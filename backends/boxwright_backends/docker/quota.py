"""A container's disk: the project quota of the directory that its host declares for it."""

import json
import math
from dataclasses import asdict, replace
from pathlib import PurePosixPath

from boxwright_backends.contract import Abilities, BackendError, Bound, Guest, Refused, Supply, Way
from boxwright_backends.docker.container import Container
from boxwright_backends.docker.settings import NAME
from boxwright_backends.docker.xfs import Limits, NoQuota, Project, Xfs
from boxwright_backends.shell.runner import Shell
from boxwright_backends.sizes import UNLIMITED, Amount, Part, spell

QUOTA = Abilities(Way.LIVE, Way.LIVE, why_not_unlimited=None)


class Quotas:
    def __init__(self, directory: str, shell: Shell) -> None:
        template = PurePosixPath(directory)
        if ".." in template.parts:
            raise Refused("spec.docker.diskQuota.directory has .. in it. Write the path without.")
        root = next(parent for parent in template.parents if NAME not in str(parent))
        self._template = str(template.relative_to(root))
        self._shell = shell
        self._xfs = Xfs(shell, str(root))

    async def disks(self) -> dict[str, Supply]:
        supply = await self._xfs.supply()
        return {self._xfs.root: supply} if supply else {}

    async def with_disk(self, guest: Guest, container: Container, *, search: bool = False) -> Guest:
        """`search` also proves that no other directory is in its project, which is too slow for each look."""
        try:
            project = await self._project(container)
            if search:
                await self._xfs.check_it_is_alone(project)
        except NoQuota as why:
            return replace(
                guest,
                size={part: has for part, has in guest.size.items() if part is not Part.DISK},
                abilities={**guest.abilities, Part.DISK: Abilities(Way.NEVER, Way.NEVER, str(why))},
            )
        return replace(
            guest,
            storage=self._xfs.root,
            size={**guest.size, Part.DISK: _cap(project)},
            abilities={**guest.abilities, Part.DISK: _abilities(project)},
            settings={**guest.settings, Part.DISK: json.dumps(asdict(project.limits))},
        )

    async def set(self, container: Container, amount: Amount) -> None:
        project = await self._project(container)
        if amount < _least(project):
            raise BackendError(
                f"{project.directory} has filled since the plan, and would have less than a tenth to spare. "
                "Delete files there, or ask for more."
            )
        await self._xfs.limit(project, _limits_for(amount, project.limits))

    async def restore(self, container: Container, setting: str) -> None:
        await self._xfs.limit(await self._project(container), Limits(**json.loads(setting)))

    async def close(self) -> None:
        await self._shell.close()

    async def _project(self, container: Container) -> Project:
        below_root = self._template.replace(NAME, container.name)
        directory = PurePosixPath(self._xfs.root, below_root)
        if not container.mounts(directory):
            raise NoQuota(
                f"Its disk would be the quota of {directory}, which it does not mount. "
                "Make the container again with that as a volume, or take disk out of spec.size."
            )
        return await self._xfs.project_of(below_root)


def _cap(project: Project) -> Amount:
    return project.limits.hard or UNLIMITED


def _least(project: Project) -> Amount:
    """Never above the present cap, so that a full directory can grow by any amount."""
    return min(project.used + math.ceil(project.used / 10), _cap(project))


def _abilities(project: Project) -> Abilities:
    why = f"A quota can fall to its use plus a tenth. Delete files in {project.directory}, or ask for more."
    abilities = replace(QUOTA, least=Bound(_least(project), why))
    if default := project.default.hard or project.default.soft:
        why = (
            f"XFS would give it the default quota of {project.mount}, which is {spell(Part.DISK, default)}. "
            "Ask for a size, or clear the limits of project 0."
        )
        abilities = replace(abilities, why_not_unlimited=why)
    return abilities


def _limits_for(amount: Amount, old: Limits) -> Limits:
    """A soft limit stops writes too, after its grace time, so it rises by as much as the cap does."""
    if amount == UNLIMITED:
        return Limits(0, 0)
    hard = int(amount)
    growth = max(0, hard - old.hard) if old.soft and old.hard else 0
    return Limits(min(old.soft + growth, hard), hard)
