"""The `cord` and `train-cord` commands."""

import argparse
import dataclasses
import itertools
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import voxelflow
from voxelflow.cli import inputs, outputs, shell
from voxelflow.compute.runtime import Runtime, running
from voxelflow.cord.model import CordNetwork
from voxelflow.cord.options import GRAY, OUTSIDE, TISSUES, WHITE
from voxelflow.cord.orientation import orientation_of
from voxelflow.errors import InputError, rewording
from voxelflow.io import Image, Segment, Segments, read_image, write_segments
from voxelflow.io.folders import SUFFIXES
from voxelflow.measures.tables import format_table, write_table
from voxelflow.names import name_key

TISSUE_NAMES = {WHITE: "white|(?<![a-z])wm", GRAY: "gray|(?<![a-z])gm"}
SEED_NAMES = TISSUE_NAMES | {OUTSIDE: r"outside|background|\bbg\b|\bcsf\b"}


def run(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    """Returns the summary, as one row."""
    options = shell.options_of(arguments)
    outputs.check(
        [arguments.image, arguments.mask, arguments.seeds, *arguments.model, *arguments.channel],
        (arguments.output, SUFFIXES),
        (arguments.table, (".csv",)),
    )
    with running(options) as runtime:
        scan = inputs.volume(arguments.image, runtime)
        image = inputs.channels(scan, arguments.channel, runtime)
        mask = _mask(arguments.mask, scan, runtime) if arguments.mask else None
        seeds = _seeds(arguments.seeds, scan, runtime) if arguments.seeds else None
    with shell.progress_bar(quiet=arguments.quiet) as progress:
        result = voxelflow.segment_cord(
            image,
            spacing=scan.spacing,
            orientation=orientation_of(scan.affine),
            channel_axis=0,
            click=arguments.click and arguments.click[::-1],
            mask=mask,
            seeds=seeds,
            model=arguments.model,
            progress=progress,
            **dataclasses.asdict(options),
        )
    if not result.areas:
        raise InputError(f"{arguments.image}: {' '.join(result.hints)}")
    found = Segments.on(scan, result.labels, [Segment(value, name, color) for value, (name, color) in TISSUES.items()])
    outputs.save(
        (arguments.output, partial(write_segments, found)), (arguments.table, partial(write_table, result.areas))
    )
    means = {key: float(np.mean([row[key] for row in result.areas])) for key in ("cord_mm2", "gray_mm2", "white_mm2")}
    summary = [{"slices": len(result.areas), "doubtful_slices": len(result.doubts)} | means]
    shell.note(result.hints)
    if not arguments.quiet:
        sys.stdout.write(format_table(summary))
    return summary


def train(arguments: argparse.Namespace) -> None:
    options = shell.options_of(arguments)
    outputs.check(itertools.chain(*arguments.case, [arguments.start]), (arguments.output, (".npz",)))
    if lone := [paths[0] for paths in arguments.case if len(paths) < 2]:
        raise InputError(f"--case {lone[0]} needs two files: the scan, then its labels.")
    checkpoint = arguments.output.with_suffix(".checkpoint.npz") if options.method == "mdgru" else None
    if checkpoint and checkpoint.exists():
        shell.note([f"{checkpoint} is there; training goes on from it if it is of this run."])
    naming = rewording("case", lambda case: " ".join(map(str, arguments.case[case.arguments["number"] - 1])))
    with running(options) as runtime, shell.progress_bar(quiet=arguments.quiet) as progress, naming:
        model = voxelflow.train_cord(
            (_case(paths, runtime) for paths in arguments.case),
            channel_axis=0,
            credit=arguments.credit,
            subjects=arguments.subject,
            start=arguments.start,
            checkpoint=checkpoint,
            progress=progress,
            **dataclasses.asdict(options),
        )
    model.save(arguments.output)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if not arguments.quiet:
        sys.stdout.write(f"Trained on {model.slice_count} slices.\n")
        if isinstance(model, CordNetwork) and model.validation_dice is not None:
            sys.stdout.write(f"Gray matter Dice on the subjects kept out: {model.validation_dice:.3f}.\n")


def _mask(path: Path, scan: Image, runtime: Runtime) -> np.ndarray | None:
    """Fractions are kept, for the library to threshold."""
    is_soft = read_image(path, runtime=runtime).voxels.dtype.kind == "f"
    return inputs.volume(path, runtime, scan).voxels if is_soft else inputs.mask(path, scan, runtime)


def _case(paths: list[Path], runtime: Runtime) -> tuple[Any, ...]:
    scan = inputs.volume(paths[0], runtime)
    image = inputs.channels(scan, paths[1:-1], runtime)
    return image, _tissues(paths[-1], scan, runtime), scan.spacing, orientation_of(scan.affine)


def _named(found: Segments, names: dict[int, str]) -> tuple[dict[int, int], np.ndarray]:
    """The tissue of each value whose segment is named after one, and a label map of those."""
    matches = {s.value: [t for t, name in names.items() if re.search(name, name_key(s.name))] for s in found.segments}
    named, labels = (
        {value: each[0] for value, each in matches.items() if len(each) == 1},
        np.zeros(found.shape, np.uint8),
    )
    for value, tissue in named.items():
        labels[found.labels == value] = tissue
    return named, labels


def _tissues(path: Path, scan: Image, runtime: Runtime) -> np.ndarray:
    """By the segments' names, if they name both tissues; otherwise by their values."""
    named, labels = _named(found := inputs.label_map(path, scan, runtime), TISSUE_NAMES)
    if set(named.values()) == {WHITE, GRAY}:
        return labels
    if any(value != tissue for value, tissue in named.items()):
        raise InputError(f"{path} names only one tissue; call its segments 'White matter' and 'Gray matter'.")
    return found.labels


def _seeds(path: Path, scan: Image, runtime: Runtime) -> np.ndarray:
    """By the segments' names, where those differ from what their values mean."""
    named, labels = _named(found := inputs.label_map(path, scan, runtime), SEED_NAMES)
    if all(value == tissue for value, tissue in named.items()):
        return found.labels
    if found.labels[labels == 0].any():
        raise InputError(f"{path} names only some segments; call them 'White matter', 'Gray matter' and 'Outside'.")
    return labels
