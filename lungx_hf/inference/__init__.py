"""Scoring films: finding a checkpoint, running it, and explaining its answer."""
