"""Python's garbage collector, in our own processes. A user's program keeps its settings."""

import gc


def collect_less_often() -> None:
    """By default, loading a library or a batch of rows sets off searches through every object."""
    gc.set_threshold(50_000)
