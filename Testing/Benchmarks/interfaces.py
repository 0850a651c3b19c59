"""Every feature through the library, the command line and Slicer's logic, on a small and a ten times larger input.

Usage: PYTHONPATH=Libs:MaxFlowSeg:SliceInterp:PhaseFilter:Testing python Testing/Benchmarks/interfaces.py [FEATURE ...]
Prints a Markdown table of seconds and peak memory. Each figure has a process to itself, and follows a run on the small
input, so that its time leaves out compilation, and for the library and Slicer also start-up. Compiling raises a
process's peak memory, so take the figures of a second run. Needs Linux.
"""

import argparse
import contextlib
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import SimpleITK as sitk  # noqa: N813

import phantoms
import voxelflow
from support import atlases, necks, phase_scenes
from support.stacks import every

SEED = 2027
ATLASES = [(f"atlas{n}", f"atlas{n}_labels") for n in range(3)]


def write_inputs(folder, times):
    rng, shape = np.random.default_rng(SEED), np.rint(np.array([61, 87, 95]) * times ** (1 / 3)).astype(int)
    image, seeds, truth = phantoms.large_scan(tuple(shape), 5, SEED)
    signal = phase_scenes.head(rng, shape=(shape[0] // 2, *shape[1:])).signal
    neck = necks.neck(SEED, slices=8 * times, pixel=0.3)
    volumes = {
        "image": (image, (1, 1, 1)),
        "contrast": ((rng.normal(0, 20, shape) - image / 2).astype(np.int16), (1, 1, 1)),
        "seeds": (seeds, (1, 1, 1)),
        "truth": (truth, (1, 1, 1)),
        "rough": (np.roll(truth, 2, 2), (1, 1, 1)),
        "drawn": (every(5, truth), (1, 1, 1)),
        "thick": (image[::4], (4, 1, 1)),
        "phase": (np.angle(signal).astype(np.float32), (2, 0.5, 0.5)),
        "magnitude": (abs(signal).astype(np.float32), (2, 0.5, 0.5)),
        "neck": (neck.image.astype(np.float32), neck.spacing),
    }
    for names in ATLASES:
        *pair, spacing = atlases.deformed(image.astype(np.float32), truth, (1, 1, 1), rng)
        volumes |= {name: (array, spacing) for name, array in zip(names, pair, strict=True)}
    for name, (array, spacing) in volumes.items():
        volume = sitk.GetImageFromArray(array)
        volume.SetSpacing(list(map(float, spacing[::-1])))
        volume.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1))
        sitk.WriteImage(volume, folder / f"{name}.nrrd")


# The files that each feature reads, and the rest of its command line.
FEATURES = {
    "segment": (["image", "seeds"], "segment {} {} -o out.nii.gz"),
    "refine": (["image", "rough"], "refine {} {} -o out.nii.gz"),
    "interpolate": (["thick"], "interpolate {} -o out.nii.gz"),
    "fill": (["image", "drawn"], "fill --image {} {} -o out.nii.gz"),
    "phase": (["phase", "magnitude"], "phase {} -m {} -o maps"),
    "fuse": (["image", *np.ravel(ATLASES)], "fuse {} -o out.nii.gz" + " --atlas {} {}" * len(ATLASES)),
    "cord": (["neck"], "cord {} -o out.nii.gz"),
    "combine": (["image", "contrast", "truth"], "combine {} --channel {} {} --tissues 1 2 -o out.nii.gz"),
    "compare": (["rough", "truth"], "compare {} {}"),
}
LABEL_MAPS = ("seeds", "truth", "rough", "drawn", *(labels for _, labels in ATLASES))


def library(feature, files):
    images = [sitk.ReadImage(file) for file in files]
    arrays, spacings = list(map(sitk.GetArrayFromImage, images)), [image.GetSpacing()[::-1] for image in images]
    spaced = {"spacing": spacings[0]}
    return {
        "segment": lambda: voxelflow.segment(*arrays, **spaced),
        "refine": lambda: voxelflow.refine(*arrays, **spaced),
        "interpolate": lambda: voxelflow.interpolate_slices(*arrays, **spaced),
        "fill": lambda: voxelflow.fill_between_slices(*arrays[::-1], **spaced),
        "phase": lambda: voxelflow.filter_phase(*arrays, **spaced).swi,
        "fuse": lambda: voxelflow.fuse_atlases(
            arrays[0], list(zip(arrays[1::2], arrays[2::2], spacings[1::2], strict=True)), **spaced
        ),
        "cord": lambda: voxelflow.segment_cord(*arrays, **spaced),
        "combine": lambda: voxelflow.combine_channels(np.stack(arrays[:2]), arrays[2], tissues=(1, 2)),
        "compare": lambda: voxelflow.compare(*arrays, **spaced),
    }[feature]


def process(words, folder=None):
    script = "import sys; from voxelflow.cli.main import main; assert not main(sys.argv[1:]); "
    script += "print(open('/proc/self/status').read())"
    variables = os.environ | {"PYTHONPATH": str(Path(voxelflow.__file__).parents[1])}
    command = [sys.executable, "-c", script, *words]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=True)


def command_line(feature, files):
    """The whole process, from start-up to the written files."""
    line = FEATURES[feature][1].format(*(file.name for file in files))
    return lambda: process([*line.split(), "-q"], files[0].parent)


def slicer_logic(feature, files):
    import slicer

    from MaxFlowSegLib.logic import MaxFlowSegLogic
    from PhaseFilterLib.logic import PhaseFilterLogic
    from SliceInterpLib.logic import SliceInterpLogic
    from support import slicer_scene as scene

    scene.application_logic()
    scene.use_present_packages(scene.scratch().name)
    slicer.mrmlScene.Clear(0)
    nodes = []
    for file in files:
        nodes.append(volume := slicer.modules.volumes.logic().AddArchetypeVolume(str(file), file.stem, 0))
        if file.stem in LABEL_MAPS:
            labels = slicer.util.arrayFromVolume(volume)
            nodes[-1] = scene.segmentation_of(volume, **{str(n): labels == n for n in range(1, labels.max() + 1)})
            nodes[-1].GetSegmentation().CollapseBinaryLabelmaps(False)
    logic = MaxFlowSegLogic()
    return {
        "segment": lambda: logic.segment(*nodes),
        "refine": lambda: logic.refine(*nodes),
        "interpolate": lambda: SliceInterpLogic().interpolate(*nodes),
        "fill": lambda: SliceInterpLogic().fill(*nodes),
        "phase": lambda: PhaseFilterLogic().filter(*nodes),
        "fuse": lambda: logic.fuse_atlases(nodes[0], list(zip(nodes[1::2], nodes[2::2], strict=True))),
        "cord": lambda: logic.segment_cord(*nodes, scene.segmentation_of(*nodes)),
        "combine": lambda: logic.combine_channels(nodes[:2], nodes[2], "1", "2"),
        "compare": lambda: logic.compare(*nodes),
    }[feature]


def measured(interface, feature, small, folder):
    for inputs in (small, folder):
        call = interface(feature, [inputs / f"{name}.nrrd" for name in FEATURES[feature][0]])
        start = time.perf_counter()
        outcome = call()
    seconds = time.perf_counter() - start
    if interface is command_line:
        reports = [outcome.stdout]
    else:  # Slicer's worker counts too
        reports = [
            Path(f"/proc/{p.pid}/status").read_text("utf-8") for p in (psutil.Process(), *psutil.Process().children())
        ]
    return f"{seconds:.2f} s, {sum(int(re.search(r'VmHWM:.(.*) kB', r)[1]) for r in reports) * 1.024e-6:.2f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=", ".join(FEATURES))
    features = parser.parse_args().features or FEATURES
    print(f"voxelflow --help: {timeit.timeit(lambda: process(['--help']), number=5) / 5:.2f} s\n")
    with contextlib.ExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)]
        for folder, times in zip(folders, (1, 10), strict=True):
            write_inputs(folder, times)
        print("| Feature | Million voxels | Library | Command line | Slicer |\n|---|---|---|---|---|")
        for feature in features:
            for folder in folders:
                cells = [f"{sitk.ReadImage(folder / f'{FEATURES[feature][0][0]}.nrrd').GetNumberOfPixels() / 1e6:.2g}"]
                for interface in (library, command_line, slicer_logic):
                    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                        cells.append(pool.submit(measured, interface, feature, folders[0], folder).result())
                print(f"| {feature} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
