"""The `compare` command."""

import argparse
import dataclasses
import math
import sys

import numpy as np
import SimpleITK as sitk  # noqa: N813

import voxelflow
from voxelflow import checks
from voxelflow.cli import images, label_maps, shell
from voxelflow.cli.matching import matched
from voxelflow.files import replacing
from voxelflow.layers import layer_numbers
from voxelflow.measures.tables import format_table, write_table
from voxelflow.runtime import Runtime, running


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options, paths = shell.options_of(arguments), (arguments.reference, arguments.segments)
    shell.check_outputs(paths, (arguments.output, (".csv",)))
    known: dict[int, label_maps.Segment] = {}
    with running(options) as runtime:
        maps = [label_maps.read_layers(path, runtime) for path in paths]
        grid, hints = _covering(maps[0].grid, maps[1].grid, runtime)
        reference, ours = (
            label_maps.placed(matched(label_map, known), grid, path).voxels
            for path, label_map in zip(paths, maps, strict=True)
        )
        keywords = {"spacing": grid.GetSpacing()[::-1], **dataclasses.asdict(options)}
        found = voxelflow.compare(ours[0], reference[0], **keywords).labels
        for value in layer_numbers(ours[1:]) | layer_numbers(reference[1:]):
            found[value] = voxelflow.compare((ours == value).any(0), (reference == value).any(0), **keywords).labels[1]
    rows: list[dict[str, object]] = [
        {"label": value, "name": known[value].name, **figures.columns} for value, figures in sorted(found.items())
    ]
    if arguments.output:
        with replacing(arguments.output) as path:
            write_table(rows, path)
    hints += (f"Only one file has {known[v].name!r}." for v, figures in found.items() if math.isnan(figures.hausdorff))
    shell.note(hints)
    if not arguments.quiet:
        sys.stdout.write(format_table(rows))
    return rows


def _covering(reference: images.Image, other: images.Image, runtime: Runtime) -> tuple[images.Image, list[str]]:
    """The reference's grid, grown to hold the other too: Slicer crops a segmentation to its segments."""
    to_reference = np.linalg.solve(images.index_to_world(reference), images.index_to_world(other))
    corners = to_reference[:3, :3] @ (np.indices((2, 2, 2)).reshape(3, -1).T * other.GetSize() - 0.5).T
    corners += to_reference[:3, 3:]
    low = np.minimum(np.rint(corners.min(1) + 0.5), 0)
    size = [int(side) for side in np.maximum(np.rint(corners.max(1) + 0.5), reference.GetSize()) - low]
    checks.volume_shape("A grid that holds both label maps", tuple(size))
    runtime.require_memory(8 * math.prod(size))
    grid = sitk.Image(size, sitk.sitkUInt8)
    grid.SetSpacing(reference.GetSpacing())
    grid.SetDirection(reference.GetDirection())
    grid.SetOrigin(reference.TransformContinuousIndexToPhysicalPoint(low.tolist()))
    whole = np.rint(to_reference)
    aligned = np.allclose(to_reference, whole, atol=0.01) and abs(whole[:3, :3]).sum() == 3
    return grid, [] if aligned else ["The voxels of the two files differ; the first is resampled to the reference's."]
