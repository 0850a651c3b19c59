"""What the effect adds to `Session.update`, from a stroke to the updated preview node.

Usage: PYTHONPATH=Libs:MaxFlowSeg:Testing python Testing/Benchmarks/effect.py CASE_FOLDER
The folder holds image.nii.gz, seeds.nii.gz and labels.nii.gz.
"""

import sys
import time
from pathlib import Path

import numpy as np
import slicer

import voxelflow
from MaxFlowSegLib.computation import MaxFlow
from support import slicer_scene as scene
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.worker.client import shared_worker

STROKES = 15


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def main(folder):
    scene.application_logic()
    scene.use_present_packages(scene.scratch().name)
    load = slicer.modules.volumes.logic().AddArchetypeVolume
    nodes = [load(str(folder / f"{name}.nii.gz"), name, 0) for name in ("image", "seeds", "labels")]
    volume, (image, seeds, truth) = nodes[0], (slicer.util.arrayFromVolume(node).copy() for node in nodes)
    segmentation = scene.segmentation_of(volume, **{str(value): seeds == value for value in range(1, seeds.max() + 1)})
    segmentation.GetSegmentation().CollapseBinaryLabelmaps(False)
    editor, live = scene.editor_logic(segmentation, volume), LivePreview(shared_worker(), MaxFlow, sys.exit)
    live.worker.warm(MaxFlow.warm_up)
    session = voxelflow.Session(image, spacing=volume.GetSpacing()[::-1])
    session.update(seeds)
    live.initialize(editor.GetSegmentEditorNode())
    scene.follow(live)

    random, alone, through = np.random.default_rng(0), [], []
    for _ in range(STROKES):
        k, j, i = random.choice(np.argwhere(truth > 0))
        stroke = np.zeros(seeds.shape, bool)
        stroke[k, j - 2 : j + 3, i - 8 : i + 9] = True
        stroke &= truth == truth[k, j, i]
        seeds[stroke] = truth[k, j, i]
        alone.append(seconds(session.update, seeds))
        scene.paint(editor, str(truth[k, j, i]), stroke)
        through.append(seconds(scene.follow, live))
    extra = np.subtract(through, alone)
    print(f"Medians of {STROKES} strokes: Session.update {np.median(alone):.3f} s, effect {np.median(through):.3f} s")
    print(f"Added by the effect: median {np.median(extra):.3f} s, most {extra.max():.3f} s")

    live.initialize(editor.GetSegmentEditorNode())
    polls = []
    while not live.current:
        time.sleep(0.015)
        polls.append(seconds(live.poll))
    reading = seconds(live.initialize, editor.GetSegmentEditorNode())
    scene.follow(live, lambda: live.progress is None or live.progress > 0.3)
    print(f"Longest pause of the interface: {max(*polls, reading):.3f} s; Cancel: {seconds(live.cancel):.3f} s")
    print(
        f"Worker free again after: {seconds(lambda: live.worker.wait(live.worker.submit(MaxFlow.warm_up, {}))):.3f} s"
    )
    live.initialize(editor.GetSegmentEditorNode())
    scene.follow(live)
    print(f"Apply: {seconds(live.apply, editor.SaveStateForUndo):.3f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
