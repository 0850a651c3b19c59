"""Runs the self-tests inside a desktop Slicer, which exits with 0 if they pass. See `make smoke`."""

import importlib
import traceback

import slicer

status = 1
try:
    for name in ("MaxFlowSeg", "SliceInterp", "PhaseFilter"):
        slicer.util.selectModule(name)
        getattr(importlib.import_module(name), f"{name}Test")().runTest()
    print("VoxelFlow's smoke test passed.")
    status = 0
except Exception:  # noqa: BLE001 - Slicer must exit whatever went wrong
    traceback.print_exc()
slicer.util.exit(status)
