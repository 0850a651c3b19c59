"""The `fuse` command."""

import argparse
import dataclasses
import sys
from pathlib import Path

import numpy as np

import voxelflow
from voxelflow.atlas.inputs import MAX_ATLASES, Atlas
from voxelflow.cli import inputs, labelled, shell
from voxelflow.cli.matching import matched
from voxelflow.compute.runtime import Runtime, running
from voxelflow.errors import InputError
from voxelflow.io import Image, Segment, Segments
from voxelflow.io.folders import atlas_files
from voxelflow.measures.tables import format_table


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options = shell.options_of(arguments)
    found, hints = atlas_files(arguments.atlases) if arguments.atlases else ([], [])
    library = [*arguments.atlas, *found]
    if not 1 <= len(library) <= MAX_ATLASES or min(map(len, library)) < 2:
        raise InputError(f"Give 1 to {MAX_ATLASES} atlases, with --atlas IMAGE LABELS or --atlases FOLDER.")
    labelled.check(arguments, *(path for paths in library for path in paths))
    model = voxelflow.load_model(arguments.model) if arguments.model else voxelflow.LabelModel()
    known: dict[int, Segment] = {}
    with running(options) as runtime:
        scan = inputs.volume(arguments.image, runtime)
        image = inputs.channels(scan, arguments.channel, runtime)
        registered = options.registration == "none"
        atlases = [_read_atlas(paths, scan, known, runtime, registered=registered) for paths in library]
        with shell.progress_bar(quiet=arguments.quiet) as progress:
            result = voxelflow.fuse_atlases(
                image,
                atlases,
                spacing=scan.spacing,
                channel_axis=0,
                model=model,
                progress=progress,
                **dataclasses.asdict(options),
            )
        fused = Segments.on(scan, result.labels, labelled.styled([known[value] for value in sorted(known)], model))
        labelled.save(arguments, result, fused, image[0], None)
    rows = labelled.volume_rows(fused)
    shell.note([*hints, *result.hints])
    if not arguments.quiet:
        used = sum(report.used for report in result.atlases)
        sys.stdout.write(
            f"{format_table(rows)}Fused {used} of {len(atlases)} atlases. "
            f"Gap {result.gap:.2%} on {result.device} ({result.device_reason}).\n"
        )
    return rows


def _read_atlas(
    paths: list[Path], scan: Image, known: dict[int, Segment], runtime: Runtime, *, registered: bool
) -> Atlas:
    first, *others, last = paths
    own = inputs.volume(first, runtime, scan if registered else None)
    labels = matched(inputs.label_map(last, own, runtime), known).labels
    direction = np.linalg.solve(*(image.affine[:3, 2::-1] / image.spacing for image in (scan, own)))
    return Atlas(inputs.channels(own, others, runtime), labels, own.spacing, direction, str(first))
