"""The `fuse` command."""

import argparse
import contextlib
import dataclasses
import sys
from pathlib import Path

import numpy as np

import voxelflow
from voxelflow.atlas.inputs import MAX_ATLASES, Atlas
from voxelflow.cli import images, shell
from voxelflow.cli.label_maps import Segment, read_label_map, styled, volume_rows, write_label_map
from voxelflow.cli.matching import matched
from voxelflow.cli.preview import save_preview
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.io.folders import atlas_files
from voxelflow.measures.tables import format_table
from voxelflow.runtime import Runtime, running


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options = shell.options_of(arguments)
    found, hints = atlas_files(arguments.atlases) if arguments.atlases else ([], [])
    library = [*arguments.atlas, *found]
    if not 1 <= len(library) <= MAX_ATLASES or min(map(len, library)) < 2:
        raise InputError(f"Give 1 to {MAX_ATLASES} atlases, with --atlas IMAGE LABELS or --atlases FOLDER.")
    shell.check_outputs(
        [arguments.image, arguments.model, *arguments.channel, *(path for paths in library for path in paths)],
        (arguments.output, images.SUFFIXES),
        (arguments.uncertainty, images.SUFFIXES),
        (arguments.preview, (".png",)),
    )
    model = voxelflow.load_model(arguments.model) if arguments.model else voxelflow.LabelModel()
    known: dict[int, Segment] = {}
    with running(options) as runtime:
        scan = images.read(arguments.image, runtime)
        image = _channels(scan, arguments.channel, runtime)
        registered = options.registration == "none"
        atlases = [_read_atlas(paths, scan, known, hints, runtime, registered=registered) for paths in library]
        with shell.progress_bar(quiet=arguments.quiet) as progress:
            result = voxelflow.fuse_atlases(
                image,
                atlases,
                spacing=scan.GetSpacing()[::-1],
                channel_axis=0,
                model=model,
                progress=progress,
                **dataclasses.asdict(options),
            )
        segments = styled([known[value] for value in sorted(known)], model)
        with contextlib.ExitStack() as outputs:
            write_label_map(result.labels, segments, scan, outputs.enter_context(replacing(arguments.output)))
            if arguments.uncertainty:
                images.write(result.uncertainty, scan, outputs.enter_context(replacing(arguments.uncertainty)))
            if arguments.preview:
                save_preview(
                    image[0], result, None, segments, scan, outputs.enter_context(replacing(arguments.preview))
                )
    rows = volume_rows(result.labels, segments, scan)
    shell.note([*hints, *result.hints])
    if not arguments.quiet:
        used = sum(report.used for report in result.atlases)
        sys.stdout.write(
            f"{format_table(rows)}Fused {used} of {len(atlases)} atlases. "
            f"Gap {result.gap:.2%} on {result.device} ({result.device_reason}).\n"
        )
    return rows


def _channels(scan: images.Image, others: list[Path], runtime: Runtime) -> np.ndarray:
    return np.array(images.stacked([scan, *(images.read_onto(path, scan, runtime) for path in others)]))


def _read_atlas(
    paths: list[Path],
    scan: images.Image,
    known: dict[int, Segment],
    hints: list[str],
    runtime: Runtime,
    *,
    registered: bool,
) -> Atlas:
    first, *others, labels = paths
    own = images.read_onto(first, scan, runtime) if registered else images.read(first, runtime)
    label_map = read_label_map(labels, own, runtime)
    hints += (f"{labels}: {hint}" for hint in label_map.hints)
    direction = np.linalg.solve(*(np.reshape(image.GetDirection(), (3, 3)) for image in (scan, own)))[::-1, ::-1]
    return Atlas(
        _channels(own, others, runtime), matched(label_map, known).voxels, own.GetSpacing()[::-1], direction, str(first)
    )
