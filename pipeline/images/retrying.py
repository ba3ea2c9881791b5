"""Asking again for photos that were marked gone."""

from collections import Counter

from aspects_db.db.downloads import forget_outcomes, load_gone
from aspects_db.errors import BadInput
from aspects_db.pipeline.images.download import host_of
from aspects_db.workspace import Workspace

_HOSTS_SHOWN = 5


def forget_gone(workspace: Workspace, host: str | None = None) -> int:
    """Return how many. A host may be given as any URL at it."""
    with workspace.database.read() as connection:
        hosts = {row: host_of(url or "") for row, url in load_gone(connection).items()}
    rows = list(hosts)
    if host is not None and hosts:
        wanted = host_of(host if "://" in host else f"http://{host.strip()}")
        rows = [row for row in rows if wanted and hosts[row] == wanted]
        if not rows:
            counts = Counter(one or "no host" for one in hosts.values())
            listed = ", ".join(f"{one} ({n:,})" for one, n in counts.most_common(_HOSTS_SHOWN))
            raise BadInput(f"No photo at {host} is marked gone. Those that are, by host: {listed}.")
    with workspace.database.write() as connection:
        forget_outcomes(connection, rows)
    return len(rows)
