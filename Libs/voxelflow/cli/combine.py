"""The `combine` command."""

import argparse
import dataclasses
import sys
from functools import partial

import numpy as np

import voxelflow
from voxelflow.cli import inputs, outputs, shell
from voxelflow.compute.runtime import running
from voxelflow.io import read_image, write_image
from voxelflow.io.folders import SUFFIXES
from voxelflow.measures.tables import format_table, write_table


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options = shell.options_of(arguments)
    outputs.check(
        [arguments.image, arguments.labels, *arguments.channel],
        (arguments.output, SUFFIXES),
        (arguments.table, (".csv",)),
    )
    with running(options) as runtime:
        scan = read_image(arguments.image, runtime=runtime)
        shell.note(scan.hints)
        result = voxelflow.combine_channels(
            inputs.channels(scan, arguments.channel, runtime),
            inputs.label_map(arguments.labels, scan, runtime, strokes=True).labels,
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
        combined = scan.holding(np.where(known, result.image, 0))
        outputs.save((arguments.output, partial(write_image, combined)), (arguments.table, partial(write_table, rows)))
    shell.note(["The combined image is 0 where a channel has no data."] * (not known.all()) + [*result.hints])
    if not arguments.quiet:
        sys.stdout.write(format_table(rows))
    return rows
