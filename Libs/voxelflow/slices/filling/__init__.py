"""Filling segments between the slices that they were drawn on."""
