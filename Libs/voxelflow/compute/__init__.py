"""What all tools share for computing."""
