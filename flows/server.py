"""A Prefect server for one workspace, on loopback.

Prefect's own temporary server is slow to start and loses task runs, so a real one is used.
Prefect reads its settings when it is first imported: enter `prefect_server` before that.
"""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3

from aspects_db.errors import AspectsDbError
from aspects_db.workspace import Workspace

_log = logging.getLogger(__name__)
_HOST = "127.0.0.1"
_SECONDS_TO_START = 180
_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # Errors reach the user as our messages. The server still gets every log line.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


@contextmanager
def prefect_server(workspace: Workspace) -> Iterator[str]:
    """Point Prefect at the user's own server, or else at one that lasts as long as this block."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    if url := workspace.setting("PREFECT_API_URL"):
        os.environ["PREFECT_API_URL"] = url
        yield url
        return

    home = workspace.root / ".prefect"
    home.mkdir(exist_ok=True)
    port = _free_port()
    url = f"http://{_HOST}:{port}/api"
    os.environ.update(PREFECT_HOME=str(home), PREFECT_API_URL=url)
    _log.info("Starting a Prefect server.")
    with (
        (home / "server.log").open("ab") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(port)],
            stdin=subprocess.PIPE,  # closed when this block or this process ends, however it ends
            stdout=log,
            stderr=log,
            cwd=home,
            start_new_session=True,  # Ctrl-C is ours: a cancelled run still has to reach the server
        ) as server,
    ):
        deadline = time.monotonic() + _SECONDS_TO_START
        while not _is_healthy(url):
            if server.poll() is not None or time.monotonic() > deadline:
                raise AspectsDbError(f"The Prefect server did not start. See {log.name}.")
            time.sleep(0.2)
        yield url


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _is_healthy(url: str) -> bool:
    try:
        return urllib3.request("GET", f"{url}/health", retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False


def _serve_until_input_ends(port: int) -> None:
    def watch() -> None:
        os.read(0, 1)
        os._exit(0)  # its state is in SQLite, which needs no farewell

    threading.Thread(target=watch, daemon=True).start()

    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.run(create_app(), host=_HOST, port=port, log_level="warning")


if __name__ == "__main__":
    _serve_until_input_ends(int(sys.argv[1]))
