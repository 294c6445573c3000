"""A scripted sandbox's files: its state, and the answers of `ps` and `inspect`, ready for msb.sh to print."""

# Importing pathlib would slow each start of the scripted msb.
# ruff: noqa: PTH105, PTH123

import json
import os

RESOURCES = ("cpus", "max_cpus", "memory_mib", "max_memory_mib")


def summary(box):
    return {key: box[key] for key in ("created_at", "name", "status")}


def row(box):
    size = box["active"] or box["saved"]
    return {key: size[key] for key in RESOURCES} | {"name": box["name"], "status": box["status"]}


def store(folder, box):
    inspection = summary(box) | {
        "active_config": box["active"] and _config(box, box["active"]),
        "config": _config(box, box["saved"]),
        "storage": {"allocated_bytes": box["allocated"]},
    }
    for name, content in {"state": box, "inspect": inspection, "ps": row(box)}.items():
        with open(f"{folder}/{name}.{os.getpid()}", "w") as file:
            json.dump(content, file, indent=2)
        os.replace(file.name, f"{folder}/{name}.json")


def _config(box, size):
    secrets = [{"env_var": name, "source": {"kind": "env", "var": name}} for name in box["secrets"]]
    disk = {"kind": "managed", "size_mib": size["disk"]}
    return {
        "env": [{"key": "PASSWORD", "value": "hunter2"}],
        "image": {"Oci": {"reference": "testbox:1", "root_disk": disk}},
        "lifecycle": {"ephemeral": box["ephemeral"]},
        "network": {"secrets": {"secrets": secrets}},
        "resources": {key: size[key] for key in RESOURCES},
    }
