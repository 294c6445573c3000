"""A backlog of edits, on an API server that takes its writes in turn."""

import asyncio
import statistics

from boxwright.controller.scheduling.queue import Requeue, WorkQueue
from tests.chaos.virtual_time import VirtualLoop

SHARDS, HOSTS, BOXES = 10, 10, 30


def burst(write_seconds):
    """When the last pass ended, how long each write took, and when an edit on another host began."""
    faults, took, ended, began = [], [], [], {}
    loop = VirtualLoop(faults.append)

    def shard(server):
        async def work(job):
            began[job] = loop.time()
            with queue.pace.timing_a_write():
                async with server:
                    await asyncio.sleep(write_seconds)
            took.append(loop.time() - began[job])
            ended.append(loop.time())
            return Requeue()

        queue = WorkQueue(work, lambda job: job[0], workers=8)
        queue.open()
        return queue

    async def edit():
        server = asyncio.Lock()
        queues = [shard(server) for _ in range(SHARDS)]
        for queue in queues:
            queue.add(("first", 0))
            await asyncio.sleep(0.1)
        for queue in queues:
            for job in ((host, box) for box in range(BOXES) for host in range(HOSTS)):
                queue.add(job)
        await asyncio.sleep(10)
        queues[0].add(("quiet", 0))

    loop.create_task(edit())
    loop.run_for(600)
    assert (faults, len(took)) == ([], SHARDS * (HOSTS * BOXES + 1) + 1)
    return max(ended), took, began["quiet", 0]


def test_shards_keep_the_server_busy_without_filling_its_queue_and_hold_up_no_other_host():
    write_seconds = 0.01
    ended, took, quiet_began = burst(write_seconds)
    unpaced = SHARDS * HOSTS * 8 * write_seconds
    assert statistics.median(took[len(took) // 2 :]) < unpaced / 10
    assert ended < 1.2 * len(took) * write_seconds
    assert round(quiet_began, 3) == 11
