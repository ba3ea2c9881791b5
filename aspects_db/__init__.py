"""Build balanced image datasets of subjective attributes.

Only the names in ``__all__`` are public. Every submodule is private and may change.
"""

from aspects_db.api import Release, ReleaseDataset, Sample, open_release
from aspects_db.errors import AspectsDbError, BadInput, ReviewNeeded
from aspects_db.evaluation import Evaluation, evaluate
from aspects_db.version import __version__

__all__ = [
    "AspectsDbError",
    "BadInput",
    "Evaluation",
    "Release",
    "ReleaseDataset",
    "ReviewNeeded",
    "Sample",
    "__version__",
    "evaluate",
    "open_release",
]
