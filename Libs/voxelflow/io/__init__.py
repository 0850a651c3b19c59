"""Files and folders. The tools never import this package."""
