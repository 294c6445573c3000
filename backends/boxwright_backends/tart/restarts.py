"""Whether a VM that is shut down would come back, and come back the same."""

from boxwright_backends.contract import State
from boxwright_backends.sizes import Part, Size, spell
from boxwright_backends.tart import run_flags
from boxwright_backends.tart.host import Host
from boxwright_backends.tart.vm import Vm

_MOST_MACOS_VMS = 2
_UNLOCK = "Turn on automatic login for the VMs' user, or run `security unlock-keychain login.keychain`."
_FREE_A_SLOT = "Stop another macOS VM on the host."
_ADVICE = {
    "exceeds the system limit": _FREE_A_SLOT,
    "VZErrorDomain Code=12": (
        "Its saved session cannot be restored. If its size was set while it was suspended, set that back; "
        "or discard the session with `tart stop`."
    ),
    "VZErrorDomain Code=1 ": f"The login keychain may be locked. {_UNLOCK}",
    "SecKeyCreateRandomKey": f"The login keychain is locked. {_UNLOCK}",
}


def undeclared(vm: Vm) -> str:
    return (
        f"Tart stores no run flags, and spec.tart.runs has no entry for {vm.name}. "
        "Add one with its shares and network flags, or with no flags if it needs none."
    )


def why_flags_forbid(vm: Vm, flags: list[str] | None) -> str | None:
    if flags is None:
        return undeclared(vm)
    if vm.process and (options := run_flags.differing(vm.name, vm.process.arguments, flags)):
        return (
            f"Its `tart run` and spec.tart.runs differ in {', '.join(options)}, so a restart would change "
            "its shares, network or devices. Declare the flags that it runs with."
        )
    if not all(path.startswith(("/", "~/")) for path in run_flags.paths_in(flags)):
        return (
            "A --dir or --disk in spec.tart.runs has a relative path, which a restart would look for "
            "in another folder. Run the VM with an absolute one, and declare that."
        )
    return None


def why_it_would_surprise(vm: Vm, in_force: Size, wanted: Size) -> str | None:
    """Somebody's `tart set` would come into force along with the resize."""
    for part in (Part.CORES, Part.MEMORY):
        if part in in_force and vm.configured[part] != in_force[part] == wanted.get(part, in_force[part]):
            return (
                f"`tart set` has given it {part} {spell(part, vm.configured[part])} while it runs with "
                f"{spell(part, in_force[part])}, so a restart would change that too. "
                "Set that back, or ask for that size in the Box."
            )
    return None


async def why_it_would_not_start(host: Host, vm: Vm, flags: list[str]) -> str | None:
    check = await host.check_start(vm, run_flags.paths_in(flags))
    if check.keychain_is_locked:
        return f"The host's login keychain is locked, so no VM can start. {_UNLOCK}"
    if check.keep_alive_job:
        return (
            f"The launchd job {check.keep_alive_job} would start it again in the middle of the resize. "
            "Take KeepAlive out of that job."
        )
    if check.missing_path:
        return f"Its run flags name {check.missing_path}, which is not on the host. Create it."
    if not vm.is_macos:
        return None
    others = [other for other in await host.vms() if other.name != vm.name and not other.is_down]
    if sum(other.is_macos for other in others) >= _MOST_MACOS_VMS:
        return f"macOS runs at most two macOS VMs, and two others are running. {_FREE_A_SLOT}"
    if vm.state is State.SAVED and any(other.mac_address == vm.mac_address for other in others):
        return (
            "A running VM has the same MAC address, so Tart would discard this one's saved session and "
            "give it another address. Stop that VM."
        )
    return None


def failed_start(last_words: str) -> str:
    said = " ".join(last_words.split())[-500:].rstrip(".") or "it gave no reason"
    advice = next((advice for text, advice in _ADVICE.items() if text in last_words), "")
    return f"`tart run` exited: {said}. {advice}".rstrip()
