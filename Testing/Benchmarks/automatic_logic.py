"""The automatic tools on files loaded by Slicer: their Dice, and the CPU time that they take from its interface.

Usage: PYTHONPATH=Libs:MaxFlowSeg:Testing python Testing/Benchmarks/automatic_logic.py DATA
"""

import sys
import time
from pathlib import Path

import slicer

from MaxFlowSegLib.logic import MaxFlowSegLogic
from support import slicer_scene as scene


def load(folder, names):
    volume, labels = (
        slicer.modules.volumes.logic().AddArchetypeVolume(str(folder / f"{name}.nii.gz"), folder.name, 0)
        for name in ("image", "labels")
    )
    values = slicer.util.arrayFromVolume(labels)
    return volume, scene.segmentation_of(volume, **{name: values == n for n, name in enumerate(names, 1)})


def timed(title, call, *arguments):
    wall, own = time.perf_counter(), time.process_time()
    result = call(*arguments)
    print(f"  {title}: {time.perf_counter() - wall:.2f} s, of which {time.process_time() - own:.2f} s in Slicer")
    return result


def score(segmentation, reference):
    rows = timed("compare", logic.compare, segmentation, reference).rows
    print("  Dice:", ", ".join(f"{row['name']} {row['dice']:.3f}" for row in rows))


scene.application_logic()
scene.use_present_packages(scene.scratch().name)
logic, data = MaxFlowSegLogic(), Path(sys.argv[1])
for task in ("cord.warm", "atlas.warm"):
    logic.worker.wait(logic.worker.submit(task, {}))
for folder in sorted((data / "cord").iterdir()):
    print(folder.name)
    volume, reference = load(folder, ["White matter", "Gray matter"])
    segmentation = scene.segmentation_of(volume)
    timed("segment_cord", logic.segment_cord, volume, segmentation)
    timed("cord_areas", logic.cord_areas, segmentation)
    score(segmentation, reference)
(volume, reference), *atlases = (load(folder, ["Anterior", "Posterior"]) for folder in sorted(data.glob("atlases/*/")))
print(volume.GetName())
score(timed("fuse_atlases", logic.fuse_atlases, volume, atlases).segmentation, reference)
