"""A backlog of edits, on an API server that takes its writes in turn."""

import asyncio
import statistics

import pytest

from boxwright.controller.scheduling import pace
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


def test_a_backlog_that_lasts_leaves_next_to_no_queue_and_still_gets_on(monkeypatch):
    write_seconds = 0.01
    _, in_a_burst, _ = burst(write_seconds)
    monkeypatch.setattr(pace, "BURST", 20)
    ended, took, _ = burst(write_seconds)
    later = slice(len(took) // 2, None)
    assert statistics.median(took[later]) <= 3 * write_seconds < statistics.median(in_a_burst[later]) / 4
    assert ended < 1.5 * len(took) * write_seconds


def test_on_a_server_that_others_keep_slow_it_does_not_stop_and_a_break_begins_a_new_burst(monkeypatch):
    monkeypatch.setattr(pace, "BURST", 20)
    loop, began = VirtualLoop(pytest.fail), []

    async def write():
        paced = pace.Pace()
        for pause in (0, 10):
            await asyncio.sleep(pause)
            for _ in range(200):
                await paced.wait_for_turn()
                began.append(loop.time())
                with paced.timing_a_write():
                    await asyncio.sleep(0.1 if began[1:] else 0.01)

    loop.create_task(write())
    loop.run_for(600)
    assert [round(began[turn + 1] - began[turn], 2) for turn in (10, 198, 210)] == [0.1, 0.5, 0.1]
