"""Build balanced image datasets of subjective attributes.

Only the names in ``__all__`` are public. Every submodule is private and may change.
"""

from aspects_db.errors import AspectsDbError, BadInput, ReviewNeeded

__version__ = "0.1.0"
__all__ = ["AspectsDbError", "BadInput", "ReviewNeeded", "__version__"]
