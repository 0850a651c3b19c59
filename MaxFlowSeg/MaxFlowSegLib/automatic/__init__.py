"""The tools that need no strokes: atlases, the spinal cord, the best contrast, and comparison."""
