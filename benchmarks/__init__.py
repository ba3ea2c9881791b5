"""Measurements that the docs quote. A package, so that no installed one can hide it."""
