"""Measuring checkpoints: metrics, calibration and the report."""
