"""The demo's stage: its workspace, its Flickr and its scripted review."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

import tomlkit

from aspects_db.pipeline.review.approval import approve
from aspects_db.pipeline.review.sheet import import_verdicts
from aspects_db.pipeline.rules.funnel import trace_funnel
from aspects_db.pipeline.snapshot import take_snapshot
from aspects_db.sandbox.demo_photos import demo_population
from aspects_db.sandbox.population import Population
from aspects_db.sandbox.server import Sandbox
from aspects_db.workspace import Workspace, write_atomically
from aspects_db.workspace.folder import GUIDE_FILE
from aspects_db.workspace.lexicon import current_lexicon

_REVIEWER = "demo script"
_GUIDE = (
    "In these generated pictures the shape is the noun, the stripes' slant the aspect, and the "
    "colour the side. Accept if most share a slant, and a colour unlike the opposite side's. "
    "Reject if slants and colours go every way."
)
_CHANGES: dict[str, dict[str, object]] = {
    "crawl": {"calls_per_hour": 1_000_000, "downloads_per_second": 100_000},
    "release": {
        "description": "A demo. The images are generated, and say nothing about real photos."
    },
}


def demo_workspace(folder: Path) -> Workspace:
    """The recommended spec, without the limits that protect the real Flickr."""
    text = resources.files("aspects_db.data").joinpath("recommended.toml").read_text("utf-8")
    spec = tomlkit.parse(text)
    for table, values in _CHANGES.items():
        spec.setdefault(table, {}).update(values)
    workspace = Workspace.create(folder, tomlkit.dumps(spec))
    write_atomically(workspace.root / GUIDE_FILE, _GUIDE.encode())
    return workspace


@contextmanager
def serve_demo(workspace: Workspace) -> Iterator[Population]:
    """Point this process at a sandbox, whatever real key the user has set."""
    population = demo_population(current_lexicon(workspace))
    # Stored photos hold the sandbox's address, so a rerun has to use the first run's port.
    os.environ.pop("FLICKR_API_URL", None)
    port = urlsplit(workspace.setting("FLICKR_API_URL") or "").port or 0
    with Sandbox(population.photos, port=port) as sandbox:
        if not (path := workspace.root / ".env").exists():
            write_atomically(path, f"FLICKR_API_URL={sandbox.api_url}\n".encode())
        os.environ.update(sandbox.environment)
        yield population


def answer_review(workspace: Workspace, population: Population) -> Path:
    """Reject the pairs that were planted to mislead, accept the others, and approve."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["adjective", "noun", "verdict"])
    for pair in trace_funnel(take_snapshot(workspace)).pending:
        words = pair.adjective, pair.noun
        writer.writerow([*words, "reject" if words in population.misleading else "accept"])
    script = workspace.root / "scripted-review.csv"
    write_atomically(script, text.getvalue().encode())
    import_verdicts(workspace, script, _REVIEWER)
    approve(workspace, _REVIEWER)
    return script
