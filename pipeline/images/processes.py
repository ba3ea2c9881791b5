"""Decoding in other processes, for downloads long enough to repay starting them."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing import get_context, parent_process
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from aspects_db.errors import AspectsDbError

T = TypeVar("T")
_Call = tuple[Callable[[int, bytes], Any], int, bytes]

_MOST_PROCESSES = 8  # one fetching process cannot keep more busy
_PARCEL = 12  # images sent together, since a round trip costs a third as much as decoding one
_KEPT_BYTES = 16_000_000


class Processes:
    """An executor that sends the calls that are waiting to a process together."""

    def __init__(self, cores: int) -> None:
        count = min(cores, _MOST_PROCESSES)
        self._waiting: SimpleQueue[tuple[Future[Any], _Call]] = SimpleQueue()
        self._pool = ProcessPoolExecutor(count, get_context("spawn"), _prepare_process)
        self._senders = ThreadPoolExecutor(2 * count, "send", _ignore_ctrl_c)

    def submit(self, finish: Callable[[int, bytes], T], key: int, data: bytes) -> Future[T]:
        future: Future[T] = Future()
        self._waiting.put((future, (finish, key, data)))
        self._senders.submit(self._send)
        return future

    def shutdown(self, *, cancel_futures: bool) -> None:
        self._senders.shutdown(cancel_futures=cancel_futures)
        self._pool.shutdown()

    def _send(self) -> None:
        parcel: dict[Future[Any], _Call] = {}
        with suppress(Empty):
            while len(parcel) < _PARCEL:
                parcel.update([self._waiting.get_nowait()])
        if not parcel:
            return
        try:
            results = self._pool.submit(_run, list(parcel.values())).result()
        except Exception as error:  # noqa: BLE001 - each future raises it for its caller
            for future in parcel:
                future.set_exception(_explained(error))
        else:
            for future, result in zip(parcel, results, strict=True):
                future.set_result(result)


def _explained(error: Exception) -> Exception:
    if isinstance(error, BrokenProcessPool):
        return AspectsDbError("A process that decodes images was killed. Rerun to go on.")
    return error


def _ignore_ctrl_c() -> None:
    """The processes that this thread starts inherit this, and leave Ctrl-C to their parent."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _prepare_process() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    threadpool_limits(1, "blas")
    # Once it has freed a block this large, glibc keeps what is freed for the next image. Otherwise
    # it may hand each image's memory back to the kernel, which doubles the cost of decoding.
    bytes(_KEPT_BYTES)


def _run(calls: Sequence[_Call]) -> list[Any]:
    return [finish(key, data) for finish, key, data in calls]
