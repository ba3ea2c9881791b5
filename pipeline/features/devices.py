"""Where torch computes, and in what precision."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from aspects_db.errors import BadInput
from aspects_db.settings import DEVICE, setting


def choose_device() -> torch.device:
    """The one that the settings name, or else the fastest. Another thread may not see .env."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [
        *["cuda"] * bool(gpus),
        *(f"cuda:{number}" for number in range(gpus)),
        *["mps"] * torch.backends.mps.is_available(),
        "cpu",
    ]
    name = (setting(DEVICE) or "auto").lower()
    if name not in ("auto", *present):
        raise BadInput(
            f'{DEVICE} is "{name}", and torch finds no such device here. '
            f"Set it to one of these: auto, {', '.join(present)}."
        )
    return torch.device(present[0] if name == "auto" else name)


def is_accelerator(device: torch.device) -> bool:
    """Only one thread may drive one: two at once crash Apple's (pytorch/pytorch#197805)."""
    return device.type != "cpu"


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision(device: torch.device, bfloat16: bool) -> AbstractContextManager[object]:
    """Some versions of torch refuse to make an autocast for Apple's GPU, even a disabled one."""
    return torch.autocast(device.type, torch.bfloat16) if bfloat16 else nullcontext()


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
