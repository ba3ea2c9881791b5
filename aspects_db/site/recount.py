"""Taking a snapshot in a process of its own.

It is seconds of pure Python for a large workspace. In a thread it would hold Python's lock
against every request.
"""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

from aspects_db.errors import AspectsDbError
from aspects_db.pipeline.release.ledger import read_past
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.snapshot import take_snapshot
from aspects_db.workspace import Workspace


def recount(root: Path) -> Board:
    workspace = Workspace.open(root)
    return Board.of(take_snapshot(workspace, read_past(workspace).taken_down))


def recount_apart(root: Path, stop: threading.Event) -> Board:
    command = [sys.executable, "-P", "-m", __name__, str(root)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as child:
        while True:
            try:
                output, errors = child.communicate(timeout=0.2)
                break
            except subprocess.TimeoutExpired:
                if stop.is_set():
                    child.kill()
    if child.returncode:
        reason = errors.decode(errors="replace").strip() or f"exit status {child.returncode}"
        raise AspectsDbError(reason)
    board: Board = pickle.loads(output)
    return board


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)
    try:
        pickle.dump(recount(Path(sys.argv[1])), sys.stdout.buffer)
    except AspectsDbError as error:
        sys.exit(str(error))
