"""The `compare` command."""

import argparse
import dataclasses
import math
import sys
from functools import partial

import numpy as np

import voxelflow
from voxelflow import checks
from voxelflow.cli import outputs, shell
from voxelflow.cli.matching import matched
from voxelflow.compute.runtime import Runtime, running
from voxelflow.hints import Hint
from voxelflow.io import Image, Segment, placing, read_segments
from voxelflow.io.segments import placed
from voxelflow.layers import layer_numbers
from voxelflow.measures.tables import format_table, write_table


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options, paths = shell.options_of(arguments), (arguments.reference, arguments.segments)
    outputs.check(paths, (arguments.output, (".csv",)))
    known: dict[int, Segment] = {}
    with running(options) as runtime:
        maps = [matched(read_segments(path, runtime=runtime), known) for path in paths]
        grid, hints = _covering(maps[0], maps[1], runtime)
        maps = [placed(each, grid, path) for each, path in zip(maps, paths, strict=True)]
        reference, ours, hints = maps[0].voxels, maps[1].voxels, [*maps[0].hints, *maps[1].hints, *hints]
        keywords = {"spacing": grid.spacing, **dataclasses.asdict(options)}
        found = voxelflow.compare(ours[0], reference[0], **keywords).labels
        for value in layer_numbers(ours[1:]) | layer_numbers(reference[1:]):
            found[value] = voxelflow.compare((ours == value).any(0), (reference == value).any(0), **keywords).labels[1]
    rows: list[dict[str, object]] = [
        {"label": value, "name": known[value].name, **figures.columns} for value, figures in sorted(found.items())
    ]
    outputs.save((arguments.output, partial(write_table, rows)))
    hints += (
        Hint("Only one file has {names}.", "label-unmatched", [v], names=repr(known[v].name))
        for v, figures in found.items()
        if math.isnan(figures.hausdorff)
    )
    shell.note(hints)
    if not arguments.quiet:
        sys.stdout.write(format_table(rows))
    return rows


def _covering(reference: Image, other: Image, runtime: Runtime) -> tuple[Image, list[Hint]]:
    """The reference's grid, grown to hold the other too: Slicer crops a segmentation to its segments."""
    for unplaced, grid in ((other, reference), (reference, other)):
        if not unplaced.located or placing.lost_geometry(unplaced, grid):
            return grid, []
    start, stop = placing.extent(other, reference)
    start, affine = np.minimum(start, 0), reference.affine.copy()
    shape = tuple(int(side) for side in np.maximum(stop[::-1], reference.shape) - start[::-1])
    checks.volume_shape("A grid that holds both label maps", shape)
    runtime.require_memory(8 * math.prod(shape))
    affine[:, 3] = affine @ [*start, 1]
    hints = [Hint("The voxels of the two files differ; the first is resampled to the reference's.", "resampled")]
    aligned = placing.is_aligned(placing.index_map(other, reference))
    return reference.holding(np.broadcast_to(False, shape), affine), [] if aligned else hints
