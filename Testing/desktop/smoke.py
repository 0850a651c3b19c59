"""Runs `workflows` and the modules' self-tests inside a desktop Slicer, which exits with 0 if they pass.

See `make smoke`. With `VOXELFLOW_SMOKE` set, only the tests whose names contain it run.
"""

import importlib
import os
import sys
import traceback
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).parent))


def tests():
    import workflows

    yield from ((name, test) for name, test in vars(workflows).items() if name.startswith("test_"))
    for name in ("MaxFlowSeg", "SliceInterp", "PhaseFilter"):
        yield f"self-test of {name}", getattr(importlib.import_module(name), f"{name}Test")().runTest


def main():
    import hands

    importlib.import_module("MaxFlowSeg").MaxFlowSegLogic().install()
    outcomes = []
    for name, test in (each for each in tests() if os.environ.get("VOXELFLOW_SMOKE", "") in each[0]):
        hands.fresh_scene()
        hands.ERRORS.clear()
        try:
            test()
            hands.fresh_scene()
            assert not hands.ERRORS, f"Slicer logged {hands.ERRORS[:3]}"
            outcomes.append(True)
        except Exception:  # noqa: BLE001 - reported, and the other tests still run
            traceback.print_exc(file=sys.stdout)
            outcomes.append(False)
        print("passed:" if outcomes[-1] else "FAILED:", name)
    print(f"{sum(outcomes)} passed, {len(outcomes) - sum(outcomes)} failed")
    return not (outcomes and all(outcomes))


status = 1
try:
    status = int(main())
finally:
    slicer.util.exit(status)
