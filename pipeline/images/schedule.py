"""Fetching many addresses at once, each host at its own pace, so that none holds up another."""

import heapq
import itertools
import math
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from aspects_db.db.downloads import Problem
from aspects_db.pipeline.images.connections import MAX_CONNECTIONS
from aspects_db.pipeline.images.download import host_of
from aspects_db.pipeline.images.failures import Failure
from aspects_db.pipeline.images.lanes import FileLane, HostLane, Job
from aspects_db.pipeline.images.pace import Pace
from aspects_db.pipeline.images.workers import Workers

T = TypeVar("T")
Lane = FileLane | HostLane

_BATCH_SECONDS = 0.2
WORTH_PROCESSES = 2000  # addresses


def fetch_all(
    addresses: Mapping[int, str | Path],
    pace: Pace,
    finish: Callable[[int, bytes], T],
    spare_threads: int = 0,
    *,
    picklable: bool = False,
) -> Generator[dict[int, T | Problem | Failure]]:
    """Fetch URLs and files, and yield the results by key, a few batches a second.

    Each key gets one result: what `finish` made of the key and its bytes, a lasting Problem, or
    the Failure that outlasted the retries. `finish` runs on all cores, and on `spare_threads` more
    if it also waits for a network. If it is `picklable`, a long run does it in other processes.
    """
    lanes = _queue_up(addresses, pace)
    batch: dict[int, T | Problem | Failure] = dict.fromkeys(addresses.keys() - lanes, Problem.GONE)
    agenda = _Agenda()
    for lane in dict.fromkeys(lanes.values()):
        agenda.add(lane, 0)
    left, batch_end = len(addresses), time.monotonic() + _BATCH_SECONDS
    processes = picklable and left >= WORTH_PROCESSES
    with closing(Workers(finish, spare_threads, processes)) as workers:
        while left:
            free = workers.running < MAX_CONNECTIONS
            wake = min(batch_end, agenda.next_time() if free else math.inf)
            # Results come first: one may be a 429, after which nothing more should start.
            if done := workers.collect(wake - time.monotonic()):
                job, size, result = done
                lane, now = lanes[job.key], time.monotonic()
                if isinstance(result, Failure):
                    batch.update((lost.key, result) for lost in lane.fail(job, result, now))
                else:
                    lane.settle(job, size)
                    batch[job.key] = result
                agenda.add(lane, now)
            elif free and agenda.next_time() <= (now := time.monotonic()):
                lane = agenda.pop()
                step = lane.take(now)
                if isinstance(step, Job):
                    workers.start(step)
                agenda.add(lane, now if isinstance(step, Job) else step)
            if len(batch) == left or time.monotonic() >= batch_end:
                left -= len(batch)
                yield batch
                batch, batch_end = {}, time.monotonic() + _BATCH_SECONDS


def _queue_up(addresses: Mapping[int, str | Path], pace: Pace) -> dict[int, Lane]:
    """Each key's lane. An address that is neither a file nor an http(s) URL has none."""
    files = FileLane()
    hosts: dict[str, HostLane] = {}
    lanes: dict[int, Lane] = {}
    for key, address in addresses.items():
        if isinstance(address, Path):
            lanes[key] = files
        elif host := host_of(address):
            lanes[key] = hosts[host] = hosts.get(host) or HostLane(host, pace)
        else:
            continue
        lanes[key].waiting.append(Job(key, address))
    return lanes


class _Agenda:
    """When each lane is next worth asking for a job. A table may name thousands of hosts."""

    def __init__(self) -> None:
        self._times: dict[Lane, float] = {}
        self._heap: list[tuple[float, int, Lane]] = []
        self._order = itertools.count()

    def add(self, lane: Lane, when: float) -> None:
        if when < self._times.get(lane, math.inf):
            self._times[lane] = when
            heapq.heappush(self._heap, (when, next(self._order), lane))

    def next_time(self) -> float:
        while self._heap and self._heap[0][0] != self._times.get(self._heap[0][2]):
            heapq.heappop(self._heap)  # since brought forward
        return self._heap[0][0] if self._heap else math.inf

    def pop(self) -> Lane:
        """The lane whose time next_time has just given."""
        lane = heapq.heappop(self._heap)[2]
        del self._times[lane]
        return lane
