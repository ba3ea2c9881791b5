"""Keeping the board up to date: verdicts at once; all else a little behind them."""

import logging
import threading
import time
from pathlib import Path

from aspects_db.db.answers import last_reply, load_replies
from aspects_db.db.review import downloads_stamp, last_approval, load_events, photos_stamp
from aspects_db.errors import AspectsDbError
from aspects_db.events import Event
from aspects_db.pipeline.release.ledger import read_past
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.review.suggestions import SUGGESTIONS_FILE, Suggestion, load_suggestions
from aspects_db.pipeline.rules.answers import standing
from aspects_db.pipeline.rules.verdicts import Words, replay
from aspects_db.pipeline.snapshot import take_snapshot, with_new_downloads
from aspects_db.workspace import Workspace
from aspects_db.workspace.folder import GUIDE_FILE, SPEC_FILE

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5
_REST = 4  # times as long as the work took, which leaves most of a core to a running crawl


def recount(root: Path) -> Board:
    workspace = Workspace.open(root)
    return Board.of(take_snapshot(workspace, read_past(workspace).taken_down))


class Monitor:
    def __init__(self, root: Path) -> None:
        self._opened = Workspace.open(root)
        self.root = self._opened.root
        self.suggestions: dict[Words, Suggestion] = {}
        self.problems: dict[str, str] = {}  # by what could not be read
        self._version = time.time_ns() // 1000  # rises whenever a page might come out differently
        self._lock, self._counting = threading.Lock(), threading.Lock()
        self._stop = threading.Event()
        self._spec_stamp, self._suggestions_stamp = self._file_stamp(SPEC_FILE), object()
        with self._opened.database.read() as connection:
            self._photos_stamp = photos_stamp(connection)
            self._downloads_stamp = downloads_stamp(connection)
            self._last_reply = last_reply(connection)
        self._events: dict[int, Event] = {}
        self._board, self._replayed = recount(self.root), False
        self._read_suggestions()
        self._watcher = threading.Thread(target=self._watch, name="recount", daemon=True)
        self._watcher.start()

    @property
    def workspace(self) -> Workspace:
        """With the spec that the board was counted under."""
        return Workspace(self.root, self._board.snapshot.spec)

    @property
    def guide(self) -> str:
        """How to read the demo's generated photos. Any other workspace has none."""
        try:
            return (self.root / GUIDE_FILE).read_text("utf-8", errors="replace").strip()
        except OSError:
            return ""

    def current(self) -> tuple[Board, int]:
        """The board with every verdict so far, whichever process logged it, and its version."""
        with self._lock:
            with self._opened.database.read() as connection:
                news = load_events(connection, after=next(reversed(self._events), 0))
                approval = last_approval(connection)
            board = self._board
            if news or approval != board.snapshot.approval or not self._replayed:
                self._events |= news
                review = replay(self._events, board.review.reviewers_per_pair)
                self._board, self._replayed = board.updated(review, approval), True
                self._version += 1
            return self._board, self._version

    def fresh(self) -> Board:
        """With the photos, the downloads, the answers and the spec as they are at this moment."""
        self._catch_up()
        return self.current()[0]

    def close(self) -> None:
        self._stop.set()
        self._watcher.join()

    def _watch(self) -> None:
        rested = 0.0
        while not self._stop.wait(_WATCH_SECONDS):
            self._read_suggestions()
            started = time.monotonic()
            if self._file_stamp(SPEC_FILE) == self._spec_stamp and started < rested:
                continue
            try:
                self._catch_up()
            except Exception as error:  # noqa: BLE001 - reviewers go on, and are told
                self._report("photos", "The counts are out of date.", error)
            rested = time.monotonic() + _REST * (time.monotonic() - started)

    def _catch_up(self) -> None:
        with self._counting:
            spec, board = self._file_stamp(SPEC_FILE), self._board
            with self._opened.database.read() as connection:
                photos, downloads = photos_stamp(connection), downloads_stamp(connection)
                reply = last_reply(connection)
            if (spec, photos) != (self._spec_stamp, self._photos_stamp):
                # Should this fail, it is tried again after a rest, or when the spec next changes.
                self._spec_stamp, self._photos_stamp = spec, ()
                board = recount(self.root)
            elif (downloads, reply) != (self._downloads_stamp, self._last_reply):
                snapshot = board.snapshot
                with self._opened.database.read() as connection:
                    if reply != self._last_reply:
                        replies = standing(load_replies(connection))
                        snapshot = snapshot.with_replies(list(replies.values()))
                    if downloads != self._downloads_stamp:
                        snapshot = with_new_downloads(snapshot, connection, self._downloads_stamp)
                board = Board.of(snapshot)
            else:
                return
            with self._lock:
                self._board, self._replayed = board, False
            self._photos_stamp, self._downloads_stamp, self._last_reply = photos, downloads, reply
            self.problems.pop("photos", None)

    def _read_suggestions(self) -> None:
        if (stamp := self._file_stamp(SUGGESTIONS_FILE)) != self._suggestions_stamp:
            self._suggestions_stamp = stamp
            try:
                self.suggestions = load_suggestions(self.root)
                self.problems.pop("suggestions", None)
            except (AspectsDbError, OSError) as error:
                self._report("suggestions", "The suggestions are out of date.", error)
            with self._lock:
                self._version += 1

    def _report(self, subject: str, lead: str, error: Exception) -> None:
        message = f"{lead} {error}"
        if message != self.problems.get(subject) and not self._stop.is_set():
            self.problems[subject] = message
            log.warning(message)

    def _file_stamp(self, name: str) -> object:
        try:
            status = (self.root / name).stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size
