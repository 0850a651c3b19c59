"""The learned prior: where the structure that some strokes mark probably lies, and where it ends."""
