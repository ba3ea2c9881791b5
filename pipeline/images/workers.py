"""The threads that fetch and decode.

Pillow and hashlib let go of Python's lock while they work, so threads use all cores and cost
nothing to start. Passing the lock around wastes a third of their time, which processes save.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from threadpoolctl import threadpool_limits

from aspects_db.db.downloads import Problem
from aspects_db.parallel import count_cores
from aspects_db.pipeline.images.download import download
from aspects_db.pipeline.images.failures import Failure
from aspects_db.pipeline.images.files import read_file
from aspects_db.pipeline.images.lanes import Job
from aspects_db.pipeline.images.processes import Processes

T = TypeVar("T")


class Workers(Generic[T]):
    """A thread for each job that is waiting for its bytes, and one for each core to finish them."""

    def __init__(
        self, finish: Callable[[int, bytes], T], spare_threads: int, processes: bool
    ) -> None:
        self.running = 0
        self._finish = finish
        self._threads = 0
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._done: SimpleQueue[tuple[Job, int, Future[T] | Problem | Failure]] = SimpleQueue()
        cores = count_cores()
        self._cores = (
            Processes(cores)
            if processes and cores > 1 and not spare_threads
            else ThreadPoolExecutor(cores + spare_threads, "decode")
        )
        # The cores are ours already, and BLAS's own threads would spin against them.
        self._blas = threadpool_limits(1, "blas")

    def start(self, job: Job) -> None:
        self.running += 1
        if self._threads < self.running:
            self._threads += 1
            # Unlike an executor's, these threads do not make Ctrl-C wait for a stalled host.
            threading.Thread(target=self._work, name="fetch", daemon=True).start()
        self._jobs.put(job)

    def collect(self, seconds: float) -> tuple[Job, int, T | Problem | Failure] | None:
        """A job that ends within that time, the bytes it fetched, and its result."""
        try:
            job, size, result = self._done.get(timeout=max(0, seconds))
        except Empty:
            return None
        self.running -= 1
        return job, size, result.result() if isinstance(result, Future) else result

    def close(self) -> None:
        for _ in range(self._threads):
            self._jobs.put(None)
        self._cores.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()

    def _work(self) -> None:
        if isinstance(self._cores, Processes):
            _wait_for_a_turn()
        while job := self._jobs.get():
            try:
                self._fetch(job)
            except Exception as error:  # noqa: BLE001 - collect raises it in the caller's thread
                failed: Future[T] = Future()
                failed.set_exception(error)
                self._done.put((job, 0, failed))

    def _fetch(self, job: Job) -> None:
        data = read_file(job.address) if isinstance(job.address, Path) else download(job.address)
        if isinstance(data, bytes):
            size = len(data)
            finished = self._cores.submit(self._finish, job.key, data)
            finished.add_done_callback(lambda future: self._done.put((job, size, future)))
        else:
            self._done.put((job, 0, data))


def _wait_for_a_turn() -> None:
    """On Linux, keep this thread from breaking into a decoding each time that a packet arrives."""
    if hasattr(os, "SCHED_BATCH"):
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
