"""What Slicer adds to `filter_phase`, and how long a preview takes.

Usage: PYTHONPATH=Libs:PhaseFilter:Testing python Testing/Benchmarks/phase_logic.py
"""

import timeit

import numpy as np

import voxelflow
from PhaseFilterLib import sample
from PhaseFilterLib.logic import PhaseFilterLogic
from PhaseFilterLib.scan import Scan
from support import slicer_scene as scene

scene.application_logic()
scene.use_present_packages(scene.scratch().name)
sample.SHAPE, sample.SPACING = (32, 256, 256), (0.6, 0.25, 0.25)
logic, nodes, middle = PhaseFilterLogic(), sample.load(), np.s_[16:17, :, :]
scan = Scan(*nodes)
arrays = scan.phase.values(), scan.magnitude.values()
for name, call in {
    "filter_phase": lambda: voxelflow.filter_phase(*arrays, spacing=sample.SPACING, echo_times=sample.ECHO_TIMES),
    "PhaseFilterLogic.filter": lambda: logic.filter(*nodes),
    "preview": lambda: logic.worker.wait(Scan(*nodes).submit(logic.worker, ["combined"], middle)),
}.items():
    print(f"{name}: {min(timeit.repeat(call, number=1, repeat=3)):.2f} s")
