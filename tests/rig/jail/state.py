"""The stand-in's one file of state. The commands start often, so this imports next to nothing."""

import fcntl
import marshal


class Locked:
    """The state, to read and change in a `with`. Each new set of rules and quotas joins its history."""

    def __init__(self, path):
        self._path = path

    def __enter__(self):
        self._file = open(self._path, "r+b")  # noqa: PTH123 (pathlib is slow to import)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._state = marshal.loads(self._file.read())
        return self._state

    def __exit__(self, *_):
        remember(self._state)
        with self._file as file:
            file.seek(0)
            file.write(marshal.dumps(self._state))
            file.truncate()


def remember(state):
    now = {
        "rules": [spell_rule(rule) for rule in state["rules"]],
        "quotas": {name: dataset["quota"] for name, dataset in state["datasets"].items()},
    }
    if state["history"][-1:] != [now]:
        state["history"].append(now)


def spell_rule(rule):
    subject, name, resource, action, amount, per = rule
    return f"{subject}:{name}:{resource}:{action}={amount}" + ("" if per == subject else f"/{per}")
