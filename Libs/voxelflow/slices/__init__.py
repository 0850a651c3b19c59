"""Thick slices: interpolating volumes, and filling between drawn slices."""
