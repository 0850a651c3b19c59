"""The `cord` and `train-cord` commands."""

import argparse
import contextlib
import dataclasses
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813

import voxelflow
from voxelflow.cli import images, shell
from voxelflow.cli.label_maps import Segment, read_label_map, write_label_map
from voxelflow.cord.model import CordNetwork
from voxelflow.cord.options import GRAY, TISSUES, WHITE
from voxelflow.cord.orientation import orientation_of
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.measures.tables import format_table, write_table
from voxelflow.runtime import Runtime, running

LPS_TO_RAS = np.diag([-1, -1, 1, 1])
TISSUE_NAMES = {WHITE: "white|(?<![a-z])wm", GRAY: "gr[ae]y|(?<![a-z])gm"}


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
        mask = _mask(arguments.mask, scan, runtime) if arguments.mask else None
        seeds = read_label_map(arguments.seeds, scan, runtime).voxels if arguments.seeds else None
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
        shell.note([f"{checkpoint} is there; training goes on from it if it is of this run."])
    with running(options) as runtime, shell.progress_bar(quiet=arguments.quiet) as progress, _naming(arguments.case):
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


def _mask(path: Path, scan: images.Image, runtime: Runtime) -> np.ndarray:
    """Fractions are kept, for the library to threshold."""
    if images.read_as_stored(path, runtime).GetPixelID() in (sitk.sitkFloat32, sitk.sitkFloat64):
        return sitk.GetArrayFromImage(images.read_onto(path, scan, runtime))
    return read_label_map(path, scan, runtime, binary=True).voxels


def _orientation(scan: images.Image) -> str:
    return orientation_of(LPS_TO_RAS @ images.index_to_world(scan))


def _case(paths: list[Path], runtime: Runtime) -> tuple[Any, ...]:
    scan, image = _read(paths[0], paths[1:-1], runtime)
    return image.copy(), _tissues(paths[-1], scan, runtime), scan.GetSpacing()[::-1], _orientation(scan)


def _tissues(path: Path, scan: images.Image, runtime: Runtime) -> np.ndarray:
    """By the segments' names, if they name both tissues; otherwise by their values."""
    labels, named = read_label_map(path, scan, runtime), {}
    shell.note([f"{path}: {hint}" for hint in labels.hints])
    for segment in labels.segments:
        matches = [tissue for tissue, name in TISSUE_NAMES.items() if re.search(name, segment.name.lower())]
        if len(matches) == 1:
            named[segment.value] = matches[0]
    if set(named.values()) == {WHITE, GRAY}:
        return np.select([labels.voxels == value for value in named], list(named.values())).astype(np.uint8)
    if any(value != tissue for value, tissue in named.items()):
        raise InputError(f"{path} names only one tissue; call its segments 'White matter' and 'Gray matter'.")
    return labels.voxels


@contextlib.contextmanager
def _naming(cases: list[list[Path]]) -> Iterator[None]:
    """The library knows a case only by its number."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"^Case (\d+)", lambda case: " ".join(map(str, cases[int(case[1]) - 1])), str(error))
        raise InputError(message) from error
