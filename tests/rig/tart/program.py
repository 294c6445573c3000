"""The stand-in `tart`, after 2.32. `tart run` is a real process that holds the real lock."""

# ruff: noqa: PTH105, PTH107, PTH111, PTH123, PTH202, PTH208
import _signal as signal
import json
import os
import sys
import time

from vm_folder import GB, MI, VmFolder

VMS = os.environ.get("TART_HOME", os.path.expanduser("~/.tart")) + "/vms"
POWER_OFF, SUSPEND, POWER_BUTTON = signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2
GUEST_HALTED = signal.SIGALRM
SIGNALS = {POWER_OFF, SUSPEND, POWER_BUTTON, GUEST_HALTED}


def fail(code, message):
    print(message, file=sys.stderr)
    sys.exit(code)


def fact(name):
    with open(f"{os.environ['MAC']}/{name}") as file:
        return file.read().strip()


def get(vm, *options):
    assert options == ("--format", "json")
    config, state = vm.config, vm.state
    length = vm.disk if vm.image == "overlay.asif" else os.path.getsize(vm.file("disk.img"))
    described = {
        "OS": config["os"],
        "CPU": config["cpuCount"],
        "Memory": config["memorySize"] // MI,
        "Disk": length // GB,
        "DiskFormat": config["diskFormat"],
        "Size": "17.214",
        "Display": "1024x768",
        "Running": state == "running",
        "State": state,
    }
    print(json.dumps(described, indent=2, separators=(",", " : ")))


def change(vm, option, value, refit=None):
    if not value.isdigit() or (option != "--memory" and int(value) > 65535):
        fail(64, f"Error: The value '{value}' is invalid for '{option}'")
    config, changes = vm.config, {"displayRefit": refit and refit == "--display-refit"}
    for name, key, unit in (("--cpu", "cpuCount", 1), ("--memory", "memorySize", MI)):
        if option == name:
            changes[key] = int(value) * unit
            if config["os"] == "darwin" and changes[key] < config[f"{key}Min"]:
                fail(1, f"VM should have {config[f'{key}Min']} at minimum (requested {changes[key]})")
    vm.update("config.json", **changes)
    if option == "--disk-size":
        if int(value) * GB < vm.disk:
            fail(
                1,
                (
                    f"new disk size of {value} GB should be larger than the current disk size of "
                    f"{vm.disk // GB} GB"
                ),
            )
        if vm.guest.get("disk_is_refused"):
            fail(1, "Error: No space left on device")
        vm.resize_disk(int(value) * GB)


def run(vm, *flags):
    if {"--no-graphics", "--capture-system-keys"} <= set(flags):
        fail(64, "Error: --captures-system-keys can only be used with the default VM view")
    config, guest, size = vm.config, vm.guest, {"disk": vm.disk}
    size |= {"cores": config["cpuCount"], "memory": config["memorySize"]}
    others = [VmFolder(f"{VMS}/{name}") for name in os.listdir(VMS) if name != vm.name]
    macs = [other for other in others if other.state == "running" and other.config["os"] == "darwin"]
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    # Closing any other descriptor of this file would drop the lock.
    lock = os.open(vm.file("config.json"), os.O_RDWR)
    if vm.state == "running":
        fail(2, f'VM "{vm.name}" is already running!')
    vm.update("guest.json", is_up=False)
    with open(vm.file("run.pid.new"), "w") as file:
        print(os.getpid(), file=file)
    os.replace(vm.file("run.pid.new"), vm.file("run.pid"))
    os.lockf(lock, os.F_LOCK, 0)
    if "--vnc-experimental" in flags:
        print("VNC server is running at vnc://:hunter2@127.0.0.1:59123", flush=True)
    if refusal := _hypervisor_refusal(
        vm, guest, size, is_third_mac=config["os"] == "darwin" and len(macs) > 1
    ):
        time.sleep(0.3)
        fail(1, refusal)
    is_resumed = vm.has("state.vzvmsave")
    if is_resumed:
        os.remove(vm.file("state.vzvmsave"))
    vm.update("guest.json", **size, flags=flags, boots=guest["boots"] + (not is_resumed), is_up=True)
    while (ending := signal.sigwait(SIGNALS)) == POWER_BUTTON:
        if config["os"] == "linux" and not vm.guest.get("ignores_shutdown"):
            break
    if ending == SUSPEND:
        vm.update("state.vzvmsave", **size)
    vm.update("guest.json", is_up=False, power_losses=guest["power_losses"] + (ending == POWER_OFF))


def _hypervisor_refusal(vm, guest, size, is_third_mac):
    is_locked = fact("keychain") == "locked" and fact("console") == "_windowserver"
    if is_locked and int(fact("version").split(".")[0]) >= 15:
        return 'Error Domain=VZErrorDomain Code=1 "Internal Virtualization error."'
    if is_third_mac:
        return "The number of VMs exceeds the system limit"
    if vm.has("state.vzvmsave") and vm.read("state.vzvmsave") != size:
        return 'Error Domain=VZErrorDomain Code=12 "The virtual machine failed to restore."'
    if size["cores"] == guest.get("refused_at_cores"):
        return 'Error Domain=VZErrorDomain Code=2 "Invalid virtual machine configuration."'
    return None


def stop(vm):
    if vm.state == "suspended":
        os.remove(vm.file("state.vzvmsave"))
        vm.update("guest.json", power_losses=vm.guest["power_losses"] + 1)
        return
    _require_running(vm)
    os.kill(vm.pid, POWER_OFF)
    while vm.state == "running":
        time.sleep(0.02)


def suspend(vm):
    _require_running(vm)
    os.kill(vm.pid, SUSPEND)


def execute(vm, *command):
    _require_running(vm)
    if not vm.guest["is_up"] or vm.guest.get("has_no_agent"):
        fail(1, "Failed to connect to the VM using its control socket, is the Tart Guest Agent running?")
    import inside

    inside.execute(vm, list(command))


def _require_running(vm):
    if vm.state != "running":
        fail(2, f'VM "{vm.name}" is not running')


def main(verb, name=None, *arguments):
    if verb == "--version":
        print("2.32.1")
        return
    if not (vm := VmFolder(f"{VMS}/{name}")).has("config.json"):
        fail(2, f'the specified VM "{name}" does not exist')
    if verb != "get":
        with open(vm.file("calls"), "a") as calls:
            print(verb, *(arguments if verb == "set" else ()), file=calls)
    verbs = {"get": get, "set": change, "run": run, "stop": stop, "suspend": suspend, "exec": execute}
    verbs[verb](vm, *arguments)
