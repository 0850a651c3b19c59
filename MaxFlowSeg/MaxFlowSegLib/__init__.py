"""Seeded max-flow segmentation on Slicer nodes. Only `ui` needs Qt."""
