"""Comparing two segmentation nodes, segment by segment."""

import math
from collections.abc import Mapping

import numpy as np

from MaxFlowSegLib.automatic.cases import keys_of, only_id, require_readable
from MaxFlowSegLib.automatic.report import Report
from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.tables import add_table
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

MOST_ADDED_VOXELS = 500_000_000


def compare(worker: Worker, segmentation: Node, reference: Node) -> OneShot[Report]:
    """In the world, on the reference's voxels. Overlapping segments are each measured whole."""
    names: dict[str, str] = {}  # by `name_key`
    for node in (reference, segmentation):
        require_readable(node)
        for each, key in keys_of(node).items():
            only_id(node, names.setdefault(key, segments.segment_of(node, each).GetName()))
    if segmentation is reference:
        raise InputError(_("Choose two different segmentations to compare."))
    values, grid = {key: value for value, key in enumerate(names, 1)}, _covering(reference, segmentation)
    (ours, our_layers), (theirs, their_layers) = (_read(node, values, grid) for node in (segmentation, reference))
    places = [[our_layers.get(v, 0), their_layers.get(v, 0), v] for v in our_layers.keys() | their_layers.keys()]
    if not places:
        raise InputError(_("There is nothing to compare: both segmentations are empty."))
    request = {"ours": ours, "theirs": theirs, "places": places, "spacing": grid.world_axes()[1]}

    def write(reply: Parcel) -> Report:
        rows = [{"name": list(names.values())[value - 1], **columns} for value, columns in reply["rows"]]
        name = _("{name} against {reference}").format(name=segmentation.GetName(), reference=reference.GetName())
        notes = []
        if lone := [row["name"] for row in rows if math.isnan(row["hd_mm"])]:
            notes.append(
                _("Segments are matched by name, and only one side has: {names}.").format(names=", ".join(lone))
            )
        return Report(add_table(rows, _titles(), name), rows, notes)

    return OneShot(worker.submit("measures.compare", request), [segmentation, reference], write)


def _covering(reference: Node, other: Node) -> Grid:
    own = Grid.of_segments(reference)
    grid = own.grown(np.vstack([segments.stored_corners(node, own) for node in (reference, other)]))
    if math.prod(grid.shape) - math.prod(own.shape) > MOST_ADDED_VOXELS:
        raise InputError(_("The segmentations lie too far apart to compare; check their transforms."))
    return grid


def _read(node: Node, values: Mapping[str, int], grid: Grid) -> tuple[np.ndarray, dict[int, int]]:
    """Layers, and the layer of each value that is in one."""
    own = {each: values[key] for each, key in keys_of(node).items()}
    layers, layer_of = segments.read_layers(node, own, grid)
    return layers, {own[each]: layer for each, layer in layer_of.items()}


def _titles() -> dict[str, str]:
    return {
        "name": _("Segment"),
        "dice": _("Dice"),
        "volume_ml": _("Volume, mL"),
        "reference_ml": _("Reference, mL"),
        "avd_percent": _("Volume difference, %"),
        "cv_percent": _("Coefficient of variation, %"),
        "hd_mm": _("Hausdorff, mm"),
        "mhd_mm": _("Modified Hausdorff, mm"),
        "hd95_mm": _("95% Hausdorff, mm"),
    }
