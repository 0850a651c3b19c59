"""Measurements: comparing segmentations, combining contrasts, and tables of figures."""
