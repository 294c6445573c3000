"""The planner and the executor on one backend, with no cluster."""

from dataclasses import replace

from boxwright.api.box import Box
from boxwright.api.box_class import BoxClassSpec
from boxwright.api.host import BoxHostSpec
from boxwright.resize import planner
from boxwright.resize.executor import Executor
from boxwright.resize.plan import Situation
from boxwright_backends.sizes import CORE
from tests.resize.journal import Notebook
from tests.rig.imaginary import SkippingClock


class HurriedClock(SkippingClock):
    """Each look costs a real round trip, so a long wait is crossed in a few."""

    async def sleep(self, seconds):
        await super().sleep(max(seconds, 10))


async def planned(backend, name, size, consent="always", *, examine=True):
    annotations = {"boxwright.io/allow-restart": consent} if consent else {}
    metadata = {"name": name, "namespace": "ns", "generation": 1, "annotations": annotations}
    box = Box.model_validate({"metadata": metadata, "spec": {"host": "lab", "size": size}})
    box_class = BoxClassSpec()
    (node,) = await backend.capacity()
    situation = Situation(
        box=box,
        box_class=box_class,
        host=BoxHostSpec.model_validate({"reserve": {"memory": 0, "disk": 0}, "memoryPercent": 1000}),
        target=planner.target_of(box, box_class),
        guest=await backend.observe(name),
        node=replace(node, cores=8 * CORE),
        now=SkippingClock().now(),
    )
    if examine:
        wanted = {change.part: change.to for change in planner.plan(situation).changes}
        situation = replace(situation, guest=await backend.examine(situation.guest, wanted))
    return planner.plan(situation), situation


async def resized(backend, name, size, consent="always", **how):
    plan, situation = await planned(backend, name, size, consent, **how)
    assert plan.goes_ahead, plan.message
    record = planner.record_of(plan, situation, "owner")
    return await Executor(record, name, backend, Notebook(record), HurriedClock()).run()
