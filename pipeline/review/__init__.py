"""Verdicts on pairs, and the approval that a build needs."""
