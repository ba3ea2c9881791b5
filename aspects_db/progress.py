"""How stages report progress without printing. Notices go through `logging`."""

import time
from collections.abc import Callable
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 10

Progress = Callable[[str, int, int | None], None]
"""Called with a task's label, the units done so far, and their total where it is known."""


def silent(label: str, done: int, total: int | None) -> None:
    """Report nothing."""


def progress_lines(write: Callable[[str], object]) -> Progress:
    """For a log: a line every few seconds, with the time left."""
    starts: dict[str, tuple[float, int]] = {}
    last_line = time.monotonic()

    def report(label: str, done: int, total: int | None) -> None:
        nonlocal last_line
        now = time.monotonic()
        if label not in starts or done < starts[label][1]:
            starts[label] = now, done
        started, first = starts[label]
        if now - last_line < _SECONDS_BETWEEN_LINES or done == first:
            return
        last_line, line = now, f"{label}: {done:,}"
        if total:
            left = round((now - started) * max(total - done, 0) / (done - first))
            line += f" of {total:,}, {timedelta(seconds=left)} left"
        write(line)

    return report
