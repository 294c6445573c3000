"""A stand-in for msb 0.7.11, which msb.sh runs as a program.

test_microsandbox_real.py holds its answers about stopped sandboxes to the real one's. Those about running
sandboxes follow the makers' source, and have not been compared with a booted guest.
"""

# Importing pathlib would slow each of its many starts.
# ruff: noqa: PTH110, PTH123, PTH208

import json
import os
import sys

from sandbox_files import row, store, summary

HOME = os.environ["MSB_HOME"]
STOPPED = ("Created", "Stopped", "Crashed")
NOT_LIVE = "live CPU and memory resize are not available in this runtime yet"
KEYS = {"cpus": "cpus", "max_cpus": "max_cpus", "memory": "memory_mib", "max_memory": "max_memory_mib"}


def fail(message):
    sys.exit(f"error: {message}")


def show(value):
    print(json.dumps(value, indent=2))


def load(name):
    try:
        with open(f"{HOME}/sandboxes/{name}/state.json") as file:
            return json.load(file)
    except FileNotFoundError:
        fail(f"sandbox not found: {name}")


def save(box):
    store(f"{HOME}/sandboxes/{box['name']}", box)


def everything():
    return [load(name) for name in sorted(os.listdir(f"{HOME}/sandboxes"))]


def ls(*_):
    show([summary(box) for box in everything()])


def ps(name, flags):
    listed = (box for box in everything() if "all" in flags or box["status"] not in STOPPED)
    show(row(load(name)) if name else [row(box) for box in listed])


def inspect(name, _):
    """msb.sh has answered for any that exists."""
    fail(f"sandbox not found: {name}")


def spelled(field, amount):
    if "cpus" in field:
        return str(amount)
    return f"{amount} MiB" if amount % 1024 else f"{amount // 1024} GiB"


def disposition(box, field, amount, policy):
    if policy == "next_start" or box["status"] in STOPPED:
        return {"disposition": "next start"}
    if box["status"] in ("Starting", "Paused"):
        return {
            "disposition": "unsupported",
            "reason": f"cannot modify while sandbox is {box['status'].lower()}",
        }
    if field == "root_disk_size":
        is_live = "disk_needs_restart" not in box["quirks"]
    else:
        key, booted = KEYS[field], box["booted"]
        is_live = "max" not in key and booted[key] < booted[f"max_{key}"] >= amount
    return {"disposition": "live"} if is_live else {"disposition": "requires restart", "reason": NOT_LIVE}


def make_plan(box, flags):
    """Like the real one, it compares with what is saved, and never with what runs."""
    saved, wanted, conflicts = box["saved"], dict(box["saved"]), []
    fields = KEYS | {"root_disk_size": "disk"}
    for field, key in fields.items():
        if flag := flags.get(field.removesuffix("_size").replace("_", "-")):
            wanted[key] = int(flag.removesuffix("M"))
    for key in ("cpus", "memory_mib"):
        wanted[f"max_{key}"] = max(wanted[key], wanted[f"max_{key}"])
    if "root-disk" in flags and wanted["disk"] <= saved["disk"]:
        has, asked = spelled("disk", saved["disk"]), spelled("disk", wanted["disk"])
        message = f"root disk size is already {has}; only grow is supported"
        if has != asked:
            message = (
                f"root disk size {asked} is smaller than the current {has}; shrink is not supported "
                "(recreate the sandbox instead)"
            )
        conflicts.append({"field": "root_disk_size", "message": message})
        wanted["disk"] = saved["disk"]
    policy = "next_start" if "next-start" in flags else "no_restart"
    changes = [
        {"kind": "config", "field": field, "change": "updated"}
        | {"before": spelled(field, saved[key]), "after": spelled(field, wanted[key])}
        | disposition(box, field, wanted[key], policy)
        for field, key in fields.items()
        if wanted[key] != saved[key]
    ]
    plan = {"sandbox": box["name"], "status": box["status"].lower(), "applied": False, "policy": policy}
    return plan | {"changes": changes, "conflicts": conflicts, "warnings": []}, wanted


def apply_live(box, field, wanted):
    key = KEYS.get(field, "disk")
    amount, quirks = wanted[key], box["quirks"]
    if key == "memory_mib":
        amount = max(amount, box["booted"][key])
    if key == "disk":
        if box.get("pending_disk", amount) != amount:
            fail("runtime error: complete the pending root-disk growth target before requesting another size")
        box.pop("pending_disk", None)
    if f"live_{field}_fails" in quirks:
        if key == "disk":
            box["pending_disk"] = amount
        save(box)
        fail("runtime error: control request failed")
    box["active"][key] = amount
    if "guest_ignores_changes" not in quirks:
        box["inside"][key] = amount


def modify(name, flags):
    box = load(name)
    if "control_fails" in box["quirks"] and box["status"] == "Running":
        fail("runtime error: control request failed")
    plan, wanted = make_plan(box, flags)
    if "dry-run" in flags:
        return show(plan)
    ways = {change["field"]: change["disposition"] for change in plan["changes"]}
    if plan["conflicts"] or set(ways.values()) - {"live", "next start"}:
        show(plan)
        sys.exit(1)
    live = [field for field, way in ways.items() if way == "live"]
    for field in live:
        apply_live(box, field, wanted)
    if live and "saving_after_live_fails" in box["quirks"]:
        save(box)
        fail("database error: database is locked")
    save(box | {"saved": wanted})
    return show(plan | {"applied": True})


def start(name, _):
    box = load(name)
    if box["status"] not in STOPPED:
        fail(f"sandbox still running: cannot start sandbox '{name}': already running")
    for variable in box["secrets"]:
        if variable not in os.environ:
            fail(f"invalid config: secret {variable}: host environment variable {variable} is not set")
    with open(f"{HOME}/sandboxes/{name}/runtime/runtime-boot-id", "w") as file:
        file.write(f"boot_{os.urandom(16).hex()}\n")
    size = box["saved"]
    if size["memory_mib"] > box["most_memory_to_start"]:
        fail(
            f'failed to start "{name}": sandbox process exited (signal: 6 (SIGABRT)) '
            "before agent relay became available"
        )
    save(
        box | {"status": "Running", "active": size, "booted": size, "inside": size, "boots": box["boots"] + 1}
    )


def stop(name, flags):
    box = load(name)
    is_asked = box["status"] not in STOPPED and "force" not in flags
    if is_asked and ("ignores_stop" in box["quirks"] or not answers(box)):
        fail(f"timed out observing stopped state for sandbox '{name}'")
    save(box | {"status": "Stopped", "active": None})


def answers(box):
    return box["booted"]["memory_mib"] >= box["least_memory_to_answer"]


def ping(name, _):
    box = load(name)
    if box["status"] != "Running":
        fail(f"sandbox '{name}' is not running (status: {box['status']}); cannot ping")
    if not answers(box):
        fail("agent ping timed out")


def run_inside(name, flags):
    if load(name)["status"] in STOPPED:
        start(name, flags)
    box = load(name)
    if "no_shell" in box["quirks"]:
        fail('failed to exec "sh": not found')
    if "/proc/meminfo" in sys.argv[-1]:
        has = box["inside"]
        memory, disk = has["memory_mib"] * 980, has["disk"] * 990
        print(*(f"cpu{number}" for number in range(has["cpus"])), sep="\n")
        print(f"MemTotal: {memory}\nMemAvailable: {memory - 40960}")
        print(f"Filesystem 1024-blocks Used Available Capacity Mounted on\noverlay {disk} 8 {disk - 8} 1% /")


def doctor(*_):
    if os.path.exists(f"{HOME}/no-kvm"):
        fail("/dev/kvm is not accessible by your user")


def main(verb, *words):
    words = words[: words.index("--")] if "--" in words else words
    name = words[0] if words and not words[0].startswith("-") else None
    flags = dict(word[2:].partition("=")[::2] for word in words if word.startswith("--"))
    verbs = {each.__name__: each for each in (ls, ps, inspect, modify, start, stop, ping, doctor)}
    (verbs | {"exec": run_inside})[verb](name, flags)


main(*sys.argv[1:])
