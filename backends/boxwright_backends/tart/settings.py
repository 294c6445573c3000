"""What an administrator declares about the host."""

from boxwright_backends.contract import Backend, Refused
from boxwright_backends.settings import BackendSettings, Secrets
from boxwright_backends.shell.settings import SshSettings


class TartSettings(BackendSettings):
    ssh: SshSettings | None = None
    """How to log in."""

    def connect(self, secrets: Secrets) -> Backend:
        raise Refused("This backend is not built yet.")
