"""The spinal cord: finding it, and its gray and white matter."""
