"""A run of the build flow, as the review site shows it. Importing this does not load Prefect."""

from dataclasses import dataclass
from typing import Literal

Phase = Literal["waiting", "running", "done", "failed"]
"""A run that is waiting stands at the review gate."""


@dataclass(frozen=True)
class BuildRun:
    name: str
    phase: Phase
    since: float
    message: str = ""
