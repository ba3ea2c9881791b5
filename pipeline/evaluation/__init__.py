"""Scoring any model's answers on a release, by the paper's measures. It needs no torch."""
