"""Checking labels image by image: questions, their answers, and a release's precision."""
