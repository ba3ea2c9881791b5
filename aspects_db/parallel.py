"""Work in batches that are safe to repeat: here, or on a cluster where the caller has set one."""

import os
import threading
from collections.abc import Callable, Generator, Iterable
from contextvars import ContextVar
from multiprocessing.pool import ThreadPool
from typing import Protocol, TypeVar

Batch = TypeVar("Batch")
Result = TypeVar("Result")


class Cluster(Protocol):
    def run(
        self, work: Callable[[Batch], Result], batches: Iterable[Batch]
    ) -> Generator[tuple[int, Result]]:
        """Each batch's position and result, as they end. Closing it cancels the rest."""


cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_interrupted: list[threading.Lock] = []  # each is held while its work goes on


def run_batches(
    work: Callable[[Batch], Result], batches: Iterable[Batch]
) -> Generator[tuple[int, Result]]:
    """`work` and the batches must be picklable, and any path in them absolute."""
    if elsewhere := cluster.get():
        yield from elsewhere.run(work, batches)
    else:
        yield from enumerate(map(work, batches))


def run_interruptibly(work: Callable[[], Result]) -> Result:
    """For a long call into C, during which the calling thread would not hear Ctrl-C."""
    running = threading.Lock()

    def run() -> Result:
        with running:
            return work()

    with ThreadPool(1) as pool:  # unlike an executor's, its thread does not hold up the exit
        try:
            return pool.apply(run)
        except KeyboardInterrupt:
            _interrupted.append(running)
            raise


def wait_for_interrupted_work() -> None:
    """A thread that returns from C++ while Python shuts down aborts the process."""
    while _interrupted:
        _interrupted.pop().acquire()


def count_cores() -> int:
    """Those that this process may use. A cluster's job gets only some of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
