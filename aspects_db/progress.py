"""How stages report progress without printing. Notices go through `logging`."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with a task's label, the units done so far, and their total where it is known."""


def silent(label: str, done: int, total: int | None) -> None:
    """Report nothing."""
