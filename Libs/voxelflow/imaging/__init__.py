"""What the tools share for working on images."""
