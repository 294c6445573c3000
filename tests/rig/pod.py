"""The image on the private engine, run from a pod's spec as a kubelet would."""

import os
import shutil
import subprocess
import uuid
from urllib.parse import urlsplit

from boxwright.api.names import OPERATOR_NAMESPACE
from tests.rig import tools
from tests.rig.helm import PodTemplate
from tests.rig.waiting import wait_for

_PIP_SETTINGS = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST")


def build_image(dockerd, tag):
    dockerd.api.import_image_from_file(str(tools.base_image()), repository="boxwright-base")
    # A name alone takes its value from the environment.
    arguments = ["BASE=boxwright-base", "PIP_CERT=/etc/ssl/certs/ca-certificates.crt", *_PIP_SETTINGS]
    build = ["build", "--network", "host", "--tag", tag, *(f"--build-arg={each}" for each in arguments)]
    env = os.environ | {"DOCKER_BUILDKIT": "0", "DOCKER_CONFIG": str(dockerd.folder / "client")}
    subprocess.run(["docker", "--host", dockerd.url, *build, tools.ROOT], env=env, check=True)


class Pod(PodTemplate):
    def __init__(self, cluster, dockerd, deployment, folder):
        super().__init__(cluster, deployment)
        self._api, self.name = dockerd.api, f"{deployment}-{uuid.uuid4().hex[:5]}"
        account = folder / self.name
        account.mkdir()
        (account / "token").write_text(self.token)
        (account / "namespace").write_text(OPERATOR_NAMESPACE)
        shutil.copyfile(cluster.http.verify, account / "ca.crt")
        for path in (account, *account.iterdir()):
            path.chmod(0o755)

        security = self.spec["securityContext"] | self.container["securityContext"]
        in_memory = {each["name"] for each in self.spec["volumes"] if each["emptyDir"]["medium"] == "Memory"}
        config = self._api.create_host_config(
            network_mode="host",
            read_only=security["readOnlyRootFilesystem"],
            cap_drop=security["capabilities"]["drop"],
            security_opt=[] if security["allowPrivilegeEscalation"] else ["no-new-privileges"],
            mem_limit=self.container["resources"]["limits"]["memory"].removesuffix("i"),
            tmpfs=[each["mountPath"] for each in self.container["volumeMounts"] if each["name"] in in_memory],
            binds=[f"{account}:/var/run/secrets/kubernetes.io/serviceaccount:ro"],
        )
        server = urlsplit(cluster.server)
        self._api.create_container(
            self.container["image"],
            self.arguments,
            name=self.name,
            user=f"{security['runAsUser']}:{security['runAsGroup']}",
            environment={"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": server.port},
            host_config=config,
        )
        self._api.start(self.name)

    def wait_until(self, ready):
        def has_happened():
            if not self._state["Running"]:
                raise RuntimeError(f"{self.name} exited:\n{self.log()}")
            return ready()

        wait_for(has_happened, timeout=120, interval=0.2)

    def log(self):
        return self._api.logs(self.name).decode()

    def python(self, code):
        """What this prints inside, errors included."""
        return self._api.exec_start(self._api.exec_create(self.name, ["python", "-c", code])).decode().strip()

    def terminate(self):
        """Returns its exit code."""
        self._api.stop(self.name, timeout=self.spec["terminationGracePeriodSeconds"])
        return self._state["ExitCode"]

    @property
    def _state(self):
        return self._api.inspect_container(self.name)["State"]
