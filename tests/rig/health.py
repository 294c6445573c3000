"""How Argo CD and Flux judge an object."""

import subprocess

# The script gets `obj` and nothing else: no library, and no methods on strings.
_SANDBOX = """
local check = assert(loadstring({script}))
getmetatable("").__index = nil
for _, object in ipairs({objects}) do
  local health = setfenv(check, {{obj = object}})()
  io.write(health.status, "\\0", health.message, "\\0")
end
"""


def argo_health(script, objects):
    """A status and a message for each object, from a real Lua 5.1."""
    program = _SANDBOX.format(script=_as_lua(script), objects=_as_lua(objects))
    said = subprocess.check_output(["lua5.1", "-"], input=program, text=True).split("\0")[:-1]
    return list(zip(said[::2], said[1::2], strict=True))


def kstatus(stored):
    """The rules of the kstatus library, in their order, for a kind that it does not know."""
    metadata, status = stored["metadata"], stored.get("status", {})
    if metadata.get("deletionTimestamp"):
        return "Terminating"
    if status.get("observedGeneration", metadata["generation"]) != metadata["generation"]:
        return "InProgress"
    conditions = [(each["type"], each["status"]) for each in status.get("conditions", [])]
    decisive = {("Reconciling", "True"): "InProgress", ("Stalled", "True"): "Failed"}
    for condition in conditions:
        if condition in decisive:
            return decisive[condition]
    return "InProgress" if dict(conditions).get("Ready") in ("False", "Unknown") else "Current"


def _as_lua(value):
    match value:
        case dict():
            return "{" + ",".join(f"[{_as_lua(key)}]={_as_lua(each)}" for key, each in value.items()) + "}"
        case list():
            return "{" + ",".join(map(_as_lua, value)) + "}"
        case str():
            return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
        case None:
            return "nil"
    return str(value).lower()
