"""Fetching images in the background: those on a screen first, then those of the pairs ahead."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable

from aspects_db.db.downloads import Problem
from aspects_db.pipeline.images import Unreachable, fetch_images
from aspects_db.workspace import Workspace

# A batch lasts as long as its slowest photo, and nothing overtakes it. So they are small, and
# several run at once. The limit for each host is in the database, and holds across them all.
_THREADS, _BATCH = 3, 10
_RETRY_SECONDS = 60
_SLOW_SECONDS = 5


class Fetcher:
    def __init__(self, workspace: Callable[[], Workspace]) -> None:
        self._workspace = workspace
        self._wanted: dict[int, tuple[int, int]] = {}  # by row: urgency, then order of asking
        self._running: set[int] = set()
        self._asked_at: dict[int, float] = {}  # of those wanted or running
        self._failures: dict[int, tuple[float, str]] = {}
        self._turns = itertools.count()
        self._changed = threading.Condition()
        self._closed = False
        for _ in range(_THREADS):
            threading.Thread(target=self._work, name="review images", daemon=True).start()

    def want(self, rows: Iterable[int], urgency: int) -> None:
        """Ask for images. The lower the urgency's number, the sooner."""
        with self._changed:
            for row in rows:
                if row not in self._running and not self.failure(row):
                    place = urgency, next(self._turns)
                    self._wanted[row] = min(place, self._wanted.get(row, place))
                    self._asked_at.setdefault(row, time.monotonic())
            self._changed.notify_all()

    def failure(self, row: int) -> str | None:
        """Why a recent try failed, for a reason that may pass."""
        at, reason = self._failures.get(row, (0, ""))
        return reason if reason and time.monotonic() - at < _RETRY_SECONDS else None

    def is_slow(self, row: int) -> bool:
        now = time.monotonic()
        return now - self._asked_at.get(row, now) > _SLOW_SECONDS

    def forget_failures(self) -> None:
        """So that those photos are tried again as soon as a sheet wants them."""
        with self._changed:
            self._failures = {}

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted or self._closed)
                if self._closed:
                    return
                rows = sorted(self._wanted, key=self._wanted.__getitem__)[:_BATCH]
                for row in rows:
                    del self._wanted[row]
                self._running.update(rows)
            failures = self._fetch(rows)
            with self._changed:
                self._failures |= {row: (time.monotonic(), why) for row, why in failures.items()}
                self._running.difference_update(rows)
                for row in rows:
                    del self._asked_at[row]

    def _fetch(self, rows: list[int]) -> dict[int, str]:
        try:
            outcomes = fetch_images(self._workspace(), rows, patient=False)
        except Unreachable as error:
            return {row: f"{one.place}: {one.reason}" for row, one in error.failures.items()}
        except Exception as error:  # noqa: BLE001 - shown in the photo's place, and tried again
            return dict.fromkeys(rows, str(error) or type(error).__name__)
        # Some problems are reported but not saved, and their photos would be asked for without end.
        return {
            row: f"They seem to be {one}"
            for row, one in outcomes.items()
            if isinstance(one, Problem)
        }
