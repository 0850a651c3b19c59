"""The `cord` and `train-cord` commands."""

import argparse
import contextlib
import dataclasses
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np

import voxelflow
from voxelflow.cli import images, shell
from voxelflow.cli.label_maps import Segment, read_label_map, write_label_map
from voxelflow.cord.model import CordNetwork
from voxelflow.cord.options import TISSUES
from voxelflow.cord.orientation import orientation_of
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.measures.tables import format_table, write_table
from voxelflow.runtime import Runtime, running

LPS_TO_RAS = np.diag([-1, -1, 1, 1])


def run(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    """Returns the summary, as one row."""
    options = shell.options_of(arguments)
    shell.check_outputs(
        [arguments.image, arguments.mask, arguments.seeds, *arguments.model, *arguments.channel],
        (arguments.output, images.SUFFIXES),
        (arguments.table, (".csv",)),
    )
    with running(options) as runtime:
        scan, image = _read(arguments.image, arguments.channel, runtime)
        mask = read_label_map(arguments.mask, scan, runtime, binary=True).voxels if arguments.mask else None
        seeds = read_label_map(arguments.seeds, scan, runtime).voxels if arguments.seeds else None
    if arguments.click and not all(0 <= at <= n - 1 for at, n in zip(arguments.click, scan.GetSize(), strict=True)):
        raise InputError(f"--click lies outside the image; give voxel indices within its size {scan.GetSize()}.")
    with shell.progress_bar(quiet=arguments.quiet) as progress:
        result = voxelflow.segment_cord(
            image,
            spacing=scan.GetSpacing()[::-1],
            orientation=_orientation(scan),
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
    segments = [Segment(value, name, color) for value, (name, color) in TISSUES.items()]
    with contextlib.ExitStack() as outputs:
        write_label_map(result.labels, segments, scan, outputs.enter_context(replacing(arguments.output)))
        if arguments.table:
            write_table(result.areas, outputs.enter_context(replacing(arguments.table)))
    means = {key: float(np.mean([row[key] for row in result.areas])) for key in ("cord_mm2", "gray_mm2", "white_mm2")}
    summary = [{"slices": len(result.areas), "doubtful_slices": len(result.doubts)} | means]
    shell.note(result.hints)
    if not arguments.quiet:
        sys.stdout.write(format_table(summary))
    return summary


def train(arguments: argparse.Namespace) -> None:
    options = shell.options_of(arguments)
    shell.check_outputs(itertools.chain(*arguments.case, [arguments.start]), (arguments.output, (".npz",)))
    if lone := [paths[0] for paths in arguments.case if len(paths) < 2]:
        raise InputError(f"--case {lone[0]} needs two files: the scan, then its labels.")
    checkpoint = arguments.output.with_suffix(".checkpoint.npz") if options.method == "mdgru" else None
    if checkpoint and checkpoint.exists():
        shell.note([f"{checkpoint} is there, so training goes on from it."])
    with running(options) as runtime, shell.progress_bar(quiet=arguments.quiet) as progress:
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


def _read(path: Path, channels: list[Path], runtime: Runtime) -> tuple[images.Image, np.ndarray]:
    """The array may be a view, valid while the scan is."""
    scan = images.read(path, runtime)
    return scan, images.stacked([scan, *(images.read_onto(channel, scan, runtime) for channel in channels)])


def _orientation(scan: images.Image) -> str:
    return orientation_of(LPS_TO_RAS @ images.index_to_world(scan))


def _case(paths: list[Path], runtime: Runtime) -> tuple[Any, ...]:
    scan, image = _read(paths[0], paths[1:-1], runtime)
    return image.copy(), read_label_map(paths[-1], scan, runtime).voxels, scan.GetSpacing()[::-1], _orientation(scan)
