"""The `compare` command."""

import argparse
import contextlib
import dataclasses
import math
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

import voxelflow
from voxelflow import checks
from voxelflow.cli import images, label_maps, shell
from voxelflow.cli.matching import matched
from voxelflow.files import replacing
from voxelflow.measures.tables import format_table, write_table
from voxelflow.runtime import Runtime, running


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options, paths = shell.options_of(arguments), (arguments.reference, arguments.segments)
    shell.check_outputs(paths, (arguments.output, (".csv",)))
    known: dict[int, label_maps.Segment] = {}
    with running(options) as runtime:
        grid, hints = _covering(_grid(arguments.reference, runtime), _grid(arguments.segments, runtime), runtime)
        maps = [label_maps.read_label_map(path, grid, runtime) for path in paths]
        reference, ours = (matched(label_map, known) for label_map in maps)
        keywords = {"spacing": grid.GetSpacing()[::-1], **dataclasses.asdict(options)}
        if reference.hints or ours.hints:  # segments overlap, so one label map cannot hold them
            wholes = (
                _whole(arguments.segments, ours, grid, runtime),
                _whole(arguments.reference, reference, grid, runtime),
            )
            masks = ((value, wholes[0](value), wholes[1](value)) for value in known)
            found = {v: voxelflow.compare(a, b, **keywords).labels[1] for v, a, b in masks if a.any() or b.any()}
        else:
            found = voxelflow.compare(ours.voxels, reference.voxels, **keywords).labels
    rows: list[dict[str, object]] = [
        {
            "label": value,
            "name": known[value].name,
            "dice": figures.dice,
            "volume_ml": figures.volume / 1000,
            "reference_ml": figures.reference_volume / 1000,
            "avd_percent": 100 * figures.volume_difference,
            "cv_percent": 100 * figures.coefficient_of_variation,
            "hd_mm": figures.hausdorff,
            "mhd_mm": figures.modified_hausdorff,
            "hd95_mm": figures.hausdorff_95,
        }
        for value, figures in sorted(found.items())
    ]
    if arguments.output:
        with replacing(arguments.output) as path:
            write_table(rows, path)
    hints += (f"Only one file has {known[v].name!r}." for v, figures in found.items() if math.isnan(figures.hausdorff))
    shell.note(hints)
    if not arguments.quiet:
        sys.stdout.write(format_table(rows))
    return rows


def _whole(
    path: Path, merged: label_maps.LabelMap, grid: images.Image, runtime: Runtime
) -> Callable[[int], np.ndarray]:
    """Gives a segment's mask, with the voxels that later segments took from it."""
    stored, own = images.read_as_stored(path, runtime), _grid(path, runtime)
    numbers = {segment.value: number for number, segment in enumerate(merged.segments)}

    def mask(value: int) -> np.ndarray:
        if not merged.hints or value not in numbers:
            return merged.voxels == value
        fields = list(label_maps._segment_fields(_header(stored)))[numbers[value]]
        layers = sitk.GetArrayViewFromImage(stored) if stored.GetDimension() == 4 else images.components(stored)
        layer = layers[int(fields.get("Layer", numbers[value]))]
        inside = layer == int(fields["LabelValue"]) if "LabelValue" in fields else layer != 0
        return label_maps.resampled(inside.astype(np.uint8), own, grid, keep_thin_strokes=False)

    return mask


def _header(stored: images.Image) -> dict[str, str]:
    return {key: stored.GetMetaData(key) for key in stored.GetMetaDataKeys()}


def _grid(path: Path, runtime: Runtime) -> images.Image:
    stored = images.read_as_stored(path, runtime)
    if stored.GetDimension() == 4:
        with contextlib.suppress(KeyError, ValueError):  # not a segmentation of early Slicer's
            return label_maps._early_grid(stored, _header(stored))
    return images.three_dimensional(stored, path)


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
