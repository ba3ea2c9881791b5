"""Prefect flows: the order of the stages, retries and the gates. No rules."""

import os
import sys


def _unless_interrupted(error: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C on `serve` may find a run that has ended still sending its logs."""
    if error.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(error)


if "PREFECT__FLOW_RUN_ID" in os.environ:  # Prefect has started this process for one run of ours
    sys.unraisablehook = _unless_interrupted
