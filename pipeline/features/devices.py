"""Where torch computes, and in what precision."""

import torch
from threadpoolctl import threadpool_limits


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def one_thread() -> None:
    """Decoding threads must not each start a team of OpenMP threads."""
    torch.get_num_threads()  # torch sets a thread's limit on first use, which would undo ours
    threadpool_limits(1, "openmp")
