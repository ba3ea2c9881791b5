"""How much work to run at once."""

import os


def count_cores() -> int:
    """Those that this process may use. A cluster's job gets only some of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
