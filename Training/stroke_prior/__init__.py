"""Trains the network behind `segment`: `python -m stroke_prior --help`, with `Training` on the path."""
