"""The `compare` command."""

import argparse
import dataclasses
import math
import sys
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


@dataclasses.dataclass(frozen=True)
class _Side:
    """One file on the common grid. A label map cannot hold the segments that others cover, so those are kept apart."""

    voxels: np.ndarray
    overlapped: dict[int, label_maps.Mask]
    own_grid: images.Image
    grid: images.Image

    @classmethod
    def of(cls, path: Path, own: label_maps.LabelMap, grid: images.Image, runtime: Runtime) -> "_Side":
        masks = label_maps.read_whole_segments(path, runtime) if own.overlapped else []
        overlapped = {own.segments[place].value: masks[place] for place in own.overlapped}
        return cls(label_maps.placed(own, grid, path).voxels, overlapped, own.grid, grid)

    def whole(self, value: int) -> np.ndarray:
        if value not in self.overlapped:
            return self.voxels == value
        inside = self.overlapped[value]().astype(np.uint8)
        return label_maps.resampled(inside, self.own_grid, self.grid, keep_thin_strokes=False)


def run(arguments: argparse.Namespace) -> list[dict[str, object]]:
    options, paths = shell.options_of(arguments), (arguments.reference, arguments.segments)
    shell.check_outputs(paths, (arguments.output, (".csv",)))
    known: dict[int, label_maps.Segment] = {}
    with running(options) as runtime:
        maps = [label_maps.read_label_map(path, None, runtime) for path in paths]
        grid, hints = _covering(maps[0].grid, maps[1].grid, runtime)
        reference, ours = (
            _Side.of(path, matched(label_map, known), grid, runtime)
            for path, label_map in zip(paths, maps, strict=True)
        )
        keywords = {"spacing": grid.GetSpacing()[::-1], **dataclasses.asdict(options)}
        found = voxelflow.compare(ours.voxels, reference.voxels, **keywords).labels
        for value in ours.overlapped | reference.overlapped:
            found[value] = voxelflow.compare(ours.whole(value), reference.whole(value), **keywords).labels[1]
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
