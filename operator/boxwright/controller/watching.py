"""Running the controller under kopf, which does the watching."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

import kopf

from boxwright.controller.controller import Controller
from boxwright.controller.watch_relay import WatchRelay
from boxwright.kube.client import Kube


async def watch(
    controller: Controller,
    kube: Kube,
    until: asyncio.Event | None = None,
    once_begun: Callable[[], None] = lambda: None,
    afterwards: Callable[[], Awaitable[None]] | None = None,
    relay: WatchRelay | None = None,
) -> None:
    """Feed a started controller until a signal or the event, then stop it.

    `once_begun` is called when kopf has just taken over the signals.
    """
    relay = relay or WatchRelay(kube, controller.store.tables)
    registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    # An outage of the API server is waited out, however long.
    settings.networking.error_backoffs = itertools.repeat(1)
    # kopf then makes no list of its own beside the cache's.
    settings.watching.initial_streaming = True

    # Only event handlers: kopf's others would add finalizers and annotations, and diff against
    # the last spec where we compare with the guest.
    for table in controller.store.tables:
        resource = (table.kind.api_version, table.kind.plural)
        kopf.on.event(*resource, id=table.kind.plural, registry=registry)(_keep_watching)
        if table.selector:
            settings.watching.label_selectors[resource] = table.selector

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.AiohttpSession:
        # Only the path of kopf's requests is used.
        return kopf.AiohttpSession(server="https://relayed.invalid", aiohttp_session=relay.session())

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: Any) -> None:
        await controller.stop()
        if afterwards:
            await afterwards()

    ours = asyncio.all_tasks()
    tasks = await kopf.spawn_tasks(
        registry=registry, settings=settings, clusterwide=True, standalone=True, stop_flag=until
    )
    once_begun()
    await kopf.run_tasks(tasks, ignored=ours)


async def _keep_watching(**_: Any) -> None:
    """kopf watches only a kind that has a handler. The relay has cached each change already."""
