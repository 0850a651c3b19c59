"""The `combine` command."""

import argparse
import contextlib
import dataclasses
import sys

import numpy as np

import voxelflow
from voxelflow.cli import images, label_maps, shell
from voxelflow.files import replacing
from voxelflow.measures.tables import format_table, write_table
from voxelflow.runtime import running


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options = shell.options_of(arguments)
    shell.check_outputs(
        [arguments.image, arguments.labels, *arguments.channel],
        (arguments.output, images.SUFFIXES),
        (arguments.table, (".csv",)),
    )
    with running(options) as runtime:
        stored = images.read_as_stored(arguments.image, runtime)
        if stored.GetDimension() == 4:
            volumes = [stored[:, :, :, number] for number in range(stored.GetSize()[3])]
        else:
            volumes = [images.three_dimensional(stored, arguments.image)]
        scan = volumes[0]
        volumes += [images.read_onto(path, scan, runtime) for path in arguments.channel]
        marks = label_maps.read_label_map(arguments.labels, scan, runtime, keep_thin_strokes=True)
        result = voxelflow.combine_channels(
            images.stacked(volumes),
            marks.voxels,
            tissues=arguments.tissues,
            noise=arguments.noise,
            **dataclasses.asdict(options),
        )
        rows: list[dict[str, object]] = [
            {"channel": number, "weight": float(weight), "cnr": float(cnr)}
            for number, (weight, cnr) in enumerate(zip(result.weights, result.channel_cnrs, strict=True), 1)
        ]
        rows += [{"channel": "uniform average", "cnr": result.uniform_cnr}, {"channel": "combined", "cnr": result.cnr}]
        known = np.isfinite(result.image)
        with contextlib.ExitStack() as outputs:
            images.write(np.where(known, result.image, 0), scan, outputs.enter_context(replacing(arguments.output)))
            if arguments.table:
                write_table(rows, outputs.enter_context(replacing(arguments.table)))
    if not known.all():
        marks.hints.append("The combined image is 0 where a channel has no data.")
    shell.note([*marks.hints, *result.hints])
    if not arguments.quiet:
        sys.stdout.write(format_table(rows))
    return rows
