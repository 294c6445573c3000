"""Reading Boxwright's resources, and asking the operator questions, with the caller's own rights."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING

from boxwright.api.box import Box, BoxSpec
from boxwright.api.box_class import BoxClass, BoxClassSpec
from boxwright.api.guest_list import GuestListStatus, ListedGuest
from boxwright.api.names import BOXES, CLASSES, GUEST_LISTS, HOSTS, PING_HOST, PLANS, Kind
from boxwright.api.plan import ResizePlanStatus
from boxwright.api.reasons import Reason
from boxwright.client.errors import BadRequest, NoOperator, Refusal, TimedOut
from boxwright.kube.client import ApiError, Denied, Json, Kube, NotFound

if TYPE_CHECKING:
    from boxwright.api.host import BoxHost

_PING_SECONDS = 4
_PATIENCE_BEFORE_PING = 1
_ANSWER_SECONDS = 120
_WHO_AM_I = Kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews")


async def ticks(seconds: float) -> AsyncIterator[float]:
    """For polling: quickly at first. Yields the seconds gone by."""
    began, pause = time.monotonic(), 0.02
    while (waited := time.monotonic() - began) < seconds:
        yield waited
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.5)


class Session:
    def __init__(self, kube: Kube, namespace: str | None = None) -> None:
        self.kube = kube
        self.namespace = namespace or kube.namespace

    def in_namespace(self, namespace: str) -> "Session":
        return Session(self.kube, namespace)

    async def box(self, name: str) -> Box:
        return Box.model_validate(await self.stored_box(name))

    async def stored_box(self, name: str) -> Json:
        if not name:
            raise BadRequest("The Box's name is empty.")
        try:
            return await self.kube.get(BOXES, self.namespace, name)
        except NotFound:
            message = (
                f"There is no Box {name!r} in namespace {self.namespace}. `boxctl adopt HOST` makes Boxes."
            )
            raise Refusal("BoxNotFound", message) from None

    async def boxes(self, selector: str = "", *, everywhere: bool = False) -> list[Box]:
        listed = self.kube.each(BOXES, "" if everywhere else self.namespace, selector)
        return [Box.model_validate(raw) async for raw in listed]

    async def hosts(self) -> list["BoxHost"]:
        from boxwright.api.host import BoxHost  # It brings every backend's settings.

        return [BoxHost.model_validate(raw) async for raw in self.kube.each(HOSTS)]

    async def classes(self) -> list[BoxClass]:
        return [BoxClass.model_validate(raw) async for raw in self.kube.each(CLASSES)]

    async def box_class(self, name: str) -> BoxClassSpec:
        return BoxClass.model_validate(await self.kube.get(CLASSES, "", name)).spec

    async def user(self) -> str:
        return str((await self.kube.create(_WHO_AM_I, "", {}))["status"]["userInfo"]["username"])

    async def plan(
        self, box: str, desired: BoxSpec | Json, consent: str | None = None, *, read_use: bool = False
    ) -> ResizePlanStatus:
        """With no consent given, the Box's own counts."""
        if isinstance(desired, BoxSpec):
            desired = desired.model_dump(mode="json", exclude_none=True)
        spec = {
            "box": box,
            "desired": desired,
            "readUse": read_use,
            **({} if consent is None else {"allowRestart": consent}),
        }
        return ResizePlanStatus.model_validate(await self._ask(PLANS, spec, ping_as=box))

    async def guests(self, host: str) -> list[ListedGuest]:
        answer = GuestListStatus.model_validate(await self._ask(GUEST_LISTS, {"host": host}, ping_as="ping"))
        if answer.reason != Reason.ALLOWED:
            raise Refusal(answer.reason or "", answer.message or "")
        return answer.guests or []

    async def check_operator(self, as_box: str = "ping") -> bool:
        """Raises NoOperator. False for a caller who may not make plans, and so cannot tell."""
        try:
            await self._ask(PLANS, {"box": as_box, "desired": {"host": PING_HOST}}, seconds=_PING_SECONDS)
        except Denied:
            return False
        except TimedOut:
            raise NoOperator(
                "No Boxwright operator answers, so nothing is resized and any status may be old. "
                "Start one with `boxctl up`, or with `boxctl operator` on a cluster."
            ) from None
        return True

    async def _ask(
        self, kind: Kind, spec: Json, *, ping_as: str | None = None, seconds: float = _ANSWER_SECONDS
    ) -> Json:
        try:
            question = await self.kube.create(
                kind, self.namespace, {"metadata": {"generateName": "boxctl-"}, "spec": spec}
            )
        except NotFound as error:
            raise NotFound(
                f"{error}. Check the namespace, and that the CRDs are installed: `boxctl doctor`."
            ) from error
        name = question["metadata"]["name"]
        try:
            async for waited in ticks(seconds):
                status: Json = (await self.kube.get(kind, self.namespace, name))["status"]
                if status.get("reason"):
                    return status
                # A slow host and an absent operator look alike until then.
                if ping_as and waited > _PATIENCE_BEFORE_PING:
                    await self.check_operator(ping_as)
                    ping_as = None
            raise TimedOut(f"The operator gave no answer within {seconds:g} s. Nothing was changed.")
        finally:
            with suppress(ApiError):
                await self.kube.delete(kind, self.namespace, name)
