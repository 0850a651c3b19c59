"""The multi-dimensional GRU of Horváth ch. 8. It runs on NumPy; only `fitting` imports PyTorch."""
