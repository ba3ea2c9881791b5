"""The paper's tasks, metrics and reference models."""
