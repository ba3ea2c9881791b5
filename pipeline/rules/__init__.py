"""The dataset rules: which photos count, which pairs survive, what a release holds."""
