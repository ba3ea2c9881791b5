"""Where torch computes, and in what precision."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def side_by_side(tasks: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that share out torch's cores. Pillow and torch release the GIL.

    A batch on each core beats all cores on each batch: no core idles while images are decoded,
    and none spins at a barrier waiting for one that another program is using.
    """
    cores = torch.get_num_threads()
    workers = max(min(tasks, cores), 1)
    pool = ThreadPoolExecutor(workers, initializer=_use_cores, initargs=(cores // workers,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _use_cores(count: int) -> None:
    torch.get_num_threads()  # a thread's first use of torch sets its limit, and would undo ours
    torch.set_num_threads(count)
