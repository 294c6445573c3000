"""Run a command in the VM as if it ran here: forward.py AGENT_SOCKET PROGRAM ARGUMENT..."""

import binascii
import fcntl
import json
import os
import socket
import sys
import time

path, program, *arguments = sys.argv[1:]

# The agent serves one client at a time.
fcntl.flock(os.open(f"{path}.lock", os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX)
connection = socket.socket(socket.AF_UNIX)
connection.connect(path)
answers = map(json.loads, connection.makefile("rb"))


def send(command, details):
    connection.sendall(json.dumps({"execute": command, "arguments": details}).encode())


def call(command, details):
    send(command, details)
    return next(answers)["return"]


send("guest-sync", {"id": os.getpid()})
while next(answers) != {"return": os.getpid()}:
    pass
started = call("guest-exec", {"path": program, "arg": arguments, "capture-output": True})
# Each question takes the emulated core from the command.
while not (status := call("guest-exec-status", started))["exited"]:
    time.sleep(0.1)
sys.stdout.buffer.write(binascii.a2b_base64(status.get("out-data", "")))
sys.stderr.buffer.write(binascii.a2b_base64(status.get("err-data", "")))
sys.exit(status["exitcode"])
