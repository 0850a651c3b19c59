"""Loading what Slicer cannot: 4-D and 5-D NIfTI, complex values, a file per echo, and BIDS echo times."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import slicer

from PhaseFilterLib.settings import Origin
from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import listed
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.sequences import add_sequence
from VoxelFlowSlicer.scene.volumes import add_volume
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

Files = str | Path | Iterable[str | Path]
OWN_MAGNITUDE = "VoxelFlow.Magnitude"  # the role by which the phase of a complex file refers to its magnitude


def load(worker: Worker, files: Files) -> OneShot[Node]:
    if not (given := listed(files)) or not all(isinstance(each, str | os.PathLike) for each in given):
        raise InputError(_("Give the path of a file, or a list of paths with one for each echo."))
    paths = [Path(each).absolute() for each in given]
    if not isinstance(files, Sequence):  # a glob's order is arbitrary
        paths.sort(key=_natural_order)
    name = Path(paths[0].name.removesuffix(".gz")).stem.removesuffix(".seq")

    def finish(reply: Parcel) -> Node:
        values = reply["values"]
        origin = Origin({}, len(values) if values.ndim == 5 else 1, reply["echo_times"], reply["in_radians"])
        origin.listed, origin.sorted = reply.get("listed"), reply.get("sorted", False)
        node = add_loaded(values, reply["matrix"], name, origin)
        if "magnitude" in reply:
            magnitude = add_loaded(reply["magnitude"], reply["matrix"], _("{name} magnitude").format(name=name), origin)
            node.SetNodeReferenceID(OWN_MAGNITUDE, magnitude.GetID())
        return node

    return OneShot(worker.submit("phase.read", {"paths": [*map(str, paths)]}), [], finish)


def add_loaded(values: np.ndarray, matrix: np.ndarray, name: str, origin: Origin) -> Node:
    """`matrix` takes (i, j, k) to RAS."""
    geometry = slicer.vtkMRMLScalarVolumeNode()
    slicer.util.updateVolumeFromArray(geometry, values[(0,) * (values.ndim - 3)])
    geometry.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(matrix))
    node = add_series(values, Grid(geometry), name)
    origin.store(node)
    return node


def add_series(values: np.ndarray, grid: Grid, name: str, browser: Node = None) -> Node:
    """A volume, or a sequence if there are axes before (k, j, i)."""
    if values.ndim == 3:
        return add_volume(values, grid, name)
    return add_sequence(values.reshape(-1, *grid.shape), grid, name, "volume", browser)


def _natural_order(path: Path) -> list[str | int]:
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]
