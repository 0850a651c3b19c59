"""What is made from segmented cords: the table of areas, and a model."""

import functools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from MaxFlowSegLib.automatic.cases import LabelledScan, nodes_of, only_id, require_readable
from MaxFlowSegLib.automatic.cord import axial_axis, geometry_of, slice_key
from MaxFlowSegLib.automatic.report import Report
from MaxFlowSegLib.automatic.settings import GRAY_NAME, WHITE_NAME, CordSettings, TrainingSettings
from voxelflow.cord.options import GRAY, TISSUES, WHITE
from voxelflow.errors import InputError
from voxelflow.files import replacing
from voxelflow.names import name_key
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import listed
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.segments import read_labels
from VoxelFlowSlicer.scene.tables import add_chart, add_table
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

# The white matter's own colour is too pale for a plot.
LINE_COLORS = {"cord_mm2": (0.2, 0.4, 0.75), "white_mm2": (0.8, 0.65, 0.2), "gray_mm2": TISSUES[GRAY][1]}


def measure_areas(worker: Worker, segmentation: Node) -> OneShot[Report]:
    """Of the segments as they are now, corrections included."""
    require_readable(segmentation)
    values = _tissues(segmentation, (WHITE_NAME, GRAY_NAME), _("Segment the cord and press Apply first."))
    doubts = CordSettings.of(segmentation).doubts
    grid = Grid.of_segments(segmentation)
    labels = read_labels(segmentation, values, grid)
    if not labels.any():
        raise InputError(_("The white and gray matter are empty; segment the cord first."))
    job = worker.submit("cord.areas", {"labels": labels, **geometry_of(grid)})

    def write(reply: Parcel) -> Report:
        slices = np.moveaxis(labels, axial_axis(grid), 0)
        rows = [row | {"doubt": doubts.get(slice_key(slices, row["slice"]), "")} for row in reply["areas"]]
        return _area_report(rows, segmentation)

    return OneShot(job, [segmentation], write)


def train(worker: Worker, given: Any, path: str | PathLike[str], settings: TrainingSettings) -> OneShot[int]:
    """Its result is the number of slices that the model has learnt from."""
    settings.check()
    cases, names = list(map(LabelledScan.of, listed(given))), (settings.white or WHITE_NAME, settings.gray or GRAY_NAME)
    if not cases:
        raise InputError(_("Choose at least one segmentation to train on."))
    if (target := Path(path).absolute()).suffix != ".npz":
        raise InputError(_("The name of a cord model's file must end in .npz."))
    with replacing(target, dry_run=True):
        request: Parcel = {"cases": [], "keywords": settings.all_options() | {"credit": settings.credit}}
    for number, case in enumerate(cases):
        _tissues(case.segmentation, names, _("Give the names that the tissues have."))
        grid = Grid(case.volumes[0])
        request |= case.arrays(number, dict(zip(map(name_key, names), (WHITE, GRAY), strict=True)), grid)
        request["cases"].append({"name": case.name, **geometry_of(grid)})
    return OneShot(worker.submit("cord.train", request), nodes_of(cases), functools.partial(_save, target))


def _tissues(segmentation: Node, names: Sequence[str], advice: str) -> dict[str, int]:
    """Label values by ID."""
    values = {}
    for name, value in zip(names, (WHITE, GRAY), strict=True):
        if (found := only_id(segmentation, name)) is None:
            message = _("'{node}' has no segment named '{name}'. {advice}")
            raise InputError(message.format(node=segmentation.GetName(), name=name, advice=advice))
        values[found] = value
    return values


def _area_report(rows: list[dict[str, Any]], segmentation: Node) -> Report:
    titles = {
        "slice": _("Slice"),
        "position_mm": _("Position, mm"),
        "cord_mm2": _("Cord, mm²"),
        "gray_mm2": _("Gray, mm²"),
        "white_mm2": _("White, mm²"),
        "angle_degrees": _("Angle, degrees"),
        "doubt": _("Doubt"),
    }
    table = add_table(rows, titles, _("{name} cord areas").format(name=segmentation.GetName()))
    means = {key: np.mean([row[key] for row in rows]) for key in LINE_COLORS}
    note = _("Mean of {count} slices: cord {cord_mm2:.1f}, gray {gray_mm2:.1f}, white {white_mm2:.1f} mm².")
    chart = add_chart(table, "position_mm", LINE_COLORS, _("Area, mm²"))
    return Report(table, rows, [note.format(count=len(rows), **means)], chart=chart)


def _save(path: Path, reply: Parcel) -> int:
    with replacing(path) as temporary:
        temporary.write_bytes(reply["file"].tobytes())
    return reply["slices"]
