"""The queue of one host: what to try next and when, and when to give up.

A lane is used by one thread, and its times are those of time.monotonic().
"""

import heapq
import logging
import math
import random
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from aspects_db.pipeline.images.connections import MAX_CONNECTIONS
from aspects_db.pipeline.images.failures import Failure
from aspects_db.pipeline.images.pace import BOOKING_SECONDS, MAX_PAUSE_SECONDS, Pace

logger = logging.getLogger(__name__)

# With one request in ten failing, seven tries lose one photo in ten million.
MAX_TRIES = 7
FIRST_RETRY_SECONDS = 0.1
TRYING_SECONDS = 45  # no further try for a photo whose tries have taken this long
FIRST_PAUSE_SECONDS = 1.0
_NOTICEABLE_SECONDS = 3

# After this many failures in a row, a host is only probed.
_DOUBTFUL = 8
PROBE_SECONDS = 0.25
# It is down once it has failed this many times in a row, over this many seconds.
DOWN_AFTER = ((24, 6.0), (_DOUBTFUL, 20.0))

_FEWEST_AT_ONCE = 4
_FIRST_AT_ONCE = 16
_BYTES_AT_ONCE = 64_000_000


@dataclass(slots=True)
class Job:
    key: int
    address: str | Path
    tries: int = 0
    started: float = 0
    spent: float = 0


class FileLane:
    """Files need no rate limit, and a second try would find what the first did."""

    def __init__(self) -> None:
        self.waiting: deque[Job] = deque()
        self._running = 0
        self._at_once = _FIRST_AT_ONCE

    def take(self, now: float) -> Job | float:
        if not self.waiting or self._running >= self._at_once:
            return math.inf
        self._running += 1
        return self.waiting.popleft()

    def settle(self, job: Job, size: int) -> None:
        self._running -= 1
        self._at_once = _widened(self._at_once, size)

    def fail(self, job: Job, failure: Failure, now: float) -> list[Job]:
        self._running -= 1
        return [job]


class HostLane:
    def __init__(self, host: str, pace: Pace) -> None:
        self.waiting: deque[Job] = deque()
        self._host = host
        self._pace = pace
        self._resting: list[tuple[float, int, Job]] = []  # a heap, by the time of the next try
        self._running = 0
        self._at_once = _FIRST_AT_ONCE
        self._starts: deque[float] = deque()  # of the last second
        self._down = False
        # What is booked.
        self._next_turn = self._expiry = -math.inf
        self._turns = 0
        self._interval = 0.0
        # What has happened since the last good reply.
        self._failures = 0
        self._failing_since = self._next_probe = self._paused_at = -math.inf
        self._paused_for = 0.0

    def take(self, now: float) -> Job | float:
        """A job to start now, or else when to ask again: never, if that is up to a running job."""
        while self._resting and self._resting[0][0] <= now:
            self.waiting.append(heapq.heappop(self._resting)[2])
        if self._running >= self._at_once:
            return math.inf
        if not self.waiting:
            return self._resting[0][0] if self._resting else math.inf
        if self._failures >= _DOUBTFUL and now < self._next_probe:
            return self._next_probe
        if now >= self._next_turn and (not self._turns or now > self._expiry):
            now = self._book()
        if now < self._next_turn:
            return self._next_turn
        self._turns -= 1
        if self._turns:
            self._next_turn += self._interval
        self._next_probe = now + PROBE_SECONDS
        self._running += 1
        self._starts.append(now)
        while self._starts[0] < now - 1:
            self._starts.popleft()
        job = self.waiting.popleft()
        job.started = now
        return job

    def settle(self, job: Job, size: int) -> None:
        self._running -= 1
        self._at_once = _widened(self._at_once, size)
        self._failures = 0
        if job.started > self._paused_at:
            self._paused_for = 0

    def fail(self, job: Job, failure: Failure, now: float) -> list[Job]:
        """Plan another try, and return the jobs that will get none."""
        self._running -= 1
        if self._down:
            return [job]
        if failure.retry_after is not None:
            self.waiting.append(job)
            return self._pause(job, failure, now)
        job.tries += 1
        job.spent += now - job.started
        if now - job.started > TRYING_SECONDS / MAX_TRIES:  # the line may be too slow for so many
            self._at_once = max(_FEWEST_AT_ONCE, self._at_once // 2)
        self._failures += 1
        if self._failures == 1:
            self._failing_since = now
        if self._failures == _DOUBTFUL:
            # Probe all over the list, lest a run of bad addresses be taken for a dead host.
            self.waiting = deque(random.sample(list(self.waiting), len(self.waiting)))
        if any(
            self._failures >= count and now - self._failing_since >= seconds
            for count, seconds in DOWN_AFTER
        ):
            return [job, *self._abandon()]
        if job.tries >= MAX_TRIES or job.spent >= TRYING_SECONDS:
            return [job]
        rest = FIRST_RETRY_SECONDS * 2 ** (job.tries - 1)
        heapq.heappush(self._resting, (now + rest, job.key, job))
        return []

    def _book(self) -> float:
        """Book the next turns, and return the time, as the database may have kept us waiting."""
        wait, self._turns, self._interval = self._pace.book(self._host, len(self.waiting))
        now = time.monotonic()
        self._next_turn = now + wait
        # Turns left unused lapse, or they would add up to a burst.
        self._expiry = self._next_turn + BOOKING_SECONDS
        if not self._paused_for and wait > max(_NOTICEABLE_SECONDS, 2 * self._interval):
            logger.info("%s asked for a pause. Going on in %.0f s.", self._host, wait)
        return now

    def _pause(self, job: Job, failure: Failure, now: float) -> list[Job]:
        asked = failure.retry_after or 0
        if job.started <= self._paused_at:  # sent before the last pause, so no cause to lengthen it
            if asked <= FIRST_PAUSE_SECONDS:
                return []
            seconds, total = asked, max(asked, self._paused_for)
        else:
            seconds = max(asked, self._paused_for + FIRST_PAUSE_SECONDS)
            total = self._paused_for + seconds
            if seconds > _NOTICEABLE_SECONDS and total <= MAX_PAUSE_SECONDS:
                logger.warning("%s: %s. Pausing for %.0f s.", self._host, failure.reason, seconds)
        if total > MAX_PAUSE_SECONDS:
            return self._abandon()
        self._pace.pause(self._host, seconds, len(self._starts))
        self._paused_at, self._paused_for, self._turns = now, total, 0
        return []

    def _abandon(self) -> list[Job]:
        jobs = [*self.waiting, *(job for _, _, job in self._resting)]
        self.waiting.clear()
        self._resting.clear()
        self._down = True
        return jobs


def _widened(at_once: int, size: int) -> int:
    """One more job at a time for each that succeeds, but few where images are large."""
    return max(_FEWEST_AT_ONCE, min(at_once + 1, MAX_CONNECTIONS, _BYTES_AT_ONCE // (size or 1)))
