"""Prefect flows: the order of the stages, retries and the gates. No rules."""
