"""The baseline: a kopf operator that writes one status field."""

import kopf


@kopf.on.login()
def log_in(**arguments):
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False


@kopf.on.event("boxwright.io", "v1alpha1", "boxes")
async def note_generation(meta, status, patch, **_):
    if status.get("observedGeneration") != meta["generation"]:
        patch.status["observedGeneration"] = meta["generation"]


kopf.run(clusterwide=True, standalone=True)
