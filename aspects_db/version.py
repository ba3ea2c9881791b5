"""The version, below every layer that states it."""

__version__ = "0.2.0"
