"""Prefect flows: the order of the stages, retries and the review gate. No rules."""
