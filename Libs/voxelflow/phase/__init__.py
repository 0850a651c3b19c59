"""MRI phase: from wrapped scanner values to local phase and susceptibility-weighted images."""
