"""report.html: the results laid out like the paper's Tables 4 and 5."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, StrictUndefined

from aspects_db.pipeline.baselines.plots import TITLES, plot_scores
from aspects_db.pipeline.baselines.rows import METRICS, ROWS
from aspects_db.pipeline.baselines.summary import RESAMPLES
from aspects_db.pipeline.release.format import ReleaseFolder

REPORT_FILE = "report.html"


def render_report(results: dict[str, Any], release: ReleaseFolder, out: Path) -> str:
    """Pictures are linked and not copied, so that a takedown removes them here too."""
    try:
        link = quote(Path(os.path.relpath(release.path.resolve(), out.resolve())).as_posix())
    except ValueError:  # on another of Windows's drives
        link = release.path.resolve().as_uri()
    pages = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = pages.from_string(files(__package__).joinpath(REPORT_FILE).read_text("utf-8"))
    return template.render(
        results,
        description=release.record.spec.release.description,
        rows=ROWS,
        rows_with={
            metric: [row for row, one in results["details"].items() if metric in one]
            for metric in METRICS
        },
        metrics=METRICS,
        titles=TITLES,
        resamples=RESAMPLES,
        plot=plot_scores(results),
        release_link=link,
    )
