"""Multi-atlas segmentation: registration, label fusion, an intensity model, and one solve (Baxter 3.6)."""
