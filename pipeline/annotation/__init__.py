"""Annotating images with any list of concepts, learnt from noisy text."""
