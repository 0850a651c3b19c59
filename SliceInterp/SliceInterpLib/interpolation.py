"""Interpolating a volume node's slices, and checking how well that works."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from SliceInterpLib.acquisition import real_positions
from SliceInterpLib.settings import InterpolateSettings
from voxelflow.errors import InputError
from voxelflow.imaging.axes import axis_of
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene import segments, volumes
from VoxelFlowSlicer.scene.grid import Grid, Node, has_geometry
from VoxelFlowSlicer.scene.nodes import require_node, require_segmentation
from VoxelFlowSlicer.worker.client import Job, Worker
from VoxelFlowSlicer.worker.parcels import Parcel

WARM_UP = "slices.warm_resample"
SCANS = ("vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode")


@dataclass(frozen=True, eq=False)
class Interpolated:
    """The new nodes. `acquired` says of each slice along the array's `axis` whether it was measured."""

    volume: Node
    segmentation: Node
    axis: int
    acquired: np.ndarray
    notes: list[str]


@dataclass(frozen=True)
class Check:
    """Mean absolute `errors` by method, on that many left-out `slices`. `gain` is the share of linear's error saved."""

    errors: dict[str, float]
    gain: float
    slices: int
    summary: str

    def __str__(self) -> str:
        return self.summary


class Stack:
    """A volume as slices along one axis, by default the coarsest."""

    def __init__(self, volume: Node, settings: InterpolateSettings) -> None:
        require_node(volume, SCANS[0], _("a volume"))
        if volume.GetClassName() not in SCANS:
            message = _(
                "'{name}' is not a scalar or vector volume. Convert a label map to a segmentation, and give "
                "that together with its scan."
            )
            raise InputError(message.format(name=volume.GetName()))
        volumes.require_voxels(volume)
        self.volume, self.grid = volume, Grid(volume)
        self.axis = axis_of(settings.axis, list(self.grid.spacing))
        self.positions, self._leans = real_positions(self.grid, self.axis)
        keywords = self._keywords = settings.keywords()
        keywords.update(axis=self.axis, positions=self.positions)
        if self._leans and self.positions is not None and not keywords["factor"]:
            # The result needs the same transform, which fits only gaps that are all divided alike.
            target = keywords["target_spacing"] or np.delete(self.grid.spacing, self.axis).min()
            keywords |= {"factor": max(round(np.median(np.diff(self.positions)) / target), 1), "target_spacing": 0}

    def interpolate(self, worker: Worker, segmentation: Node) -> OneShot[Interpolated]:
        layers = None
        layer_of: dict[str, int] = {}
        if segmentation is not None:
            require_segmentation(segmentation)
            segments.require_labelmaps(segmentation)
            layers, layer_of = segments.read_layers(segmentation, _values(segmentation), self.grid)
        job = self._submit(worker, "slices.resample", labels=layers)
        return OneShot(job, [self.volume, segmentation], functools.partial(self._write, segmentation, layer_of))

    def check(self, worker: Worker) -> OneShot[Check]:
        return OneShot(self._submit(worker, "slices.check"), [self.volume], lambda reply: Check(**reply))

    def _submit(self, worker: Worker, task: str, **arguments: Any) -> Job:
        return worker.submit(task, self._keywords | arguments, volumes.worker_image([self.volume], self.grid))

    def _write(self, segmentation: Node, layer_of: dict[str, int], reply: Parcel) -> Interpolated:
        grid, acquired = self._new_grid(reply["positions"], reply["spacing"][self.axis]), reply["acquired"]
        estimates = _("{count} slices, {gap} mm apart: {kept} are acquired, and {new} are estimates.").format(
            count=len(acquired), gap=gap_text(reply["positions"]), kept=acquired.sum(), new=(~acquired).sum()
        )
        notes = [estimates, *reply["hints"]]
        volume = volumes.add_volume(reply["volume"], grid, _new_name(self.volume))
        volume.SetDescription(estimates)
        _look_alike(volume, self.volume)
        carried = None
        if segmentation is not None:
            carried = _add_segmentation(segmentation, volume, grid, reply["labels"], layer_of)
            if has_geometry(segmentation) and not self.grid.matches(Grid(segmentation)):
                notes.append(_("The segmentation has another grid, so it was first sampled on the volume's voxels."))
        return Interpolated(volume, carried, self.axis, acquired, notes)

    def _new_grid(self, positions: np.ndarray, step: float) -> Grid:
        grid, axis, count = self.grid, self.axis, len(positions)
        if self.positions is None:
            return grid.resliced(axis, count, step, 0, grid.parent)
        if self._leans or np.isnan(step):
            return grid.resliced(axis, count, grid.spacing[axis] / self._keywords["factor"], 0, grid.parent)
        return grid.resliced(axis, count, step, positions[0], grid.parent.GetParentTransformNode())


def gap_text(positions: np.ndarray) -> str:
    """The distance between slices, or its range."""
    gaps = np.sort(np.diff(positions))
    return "\N{EN DASH}".join(dict.fromkeys(f"{gap:.3g}" for gap in (*gaps[:1], *gaps[-1:]))) or "0"


def _values(segmentation: Node) -> dict[str, int]:
    return {each: value for value, each in enumerate(segments.segment_ids(segmentation), 1)}


def _new_name(node: Node) -> str:
    return _("{name} interpolated").format(name=node.GetName())


def _look_alike(volume: Node, original: Node) -> None:
    volume.SetVoxelVectorType(original.GetVoxelVectorType())
    volume.SetVoxelValueQuantity(original.GetVoxelValueQuantity())
    volume.SetVoxelValueUnits(original.GetVoxelValueUnits())
    if (theirs := original.GetDisplayNode()) is not None:
        ours = volume.GetDisplayNode()
        if colors := theirs.GetColorNodeID():
            ours.SetAndObserveColorNodeID(colors)
        ours.SetAutoWindowLevel(False)
        ours.SetWindowLevel(theirs.GetWindow(), theirs.GetLevel())


def _add_segmentation(original: Node, volume: Node, grid: Grid, layers: np.ndarray, layer_of: dict[str, int]) -> Node:
    """The segments keep their IDs, names, colours, tags and visibility."""
    node = segments.add_segmentation(volume, _new_name(original))
    labelmaps, visible = [segments.cropped_labelmap(layer, grid) for layer in layers], segments.visible_ids(original)
    for segment_id, value in _values(original).items():
        segment = slicer.vtkSegment()
        segment.DeepCopyMetadata(segments.segment_of(original, segment_id))
        segments.add_stored_segment(node, segment_id, segment, labelmaps[layer_of.get(segment_id, 0)], value)
        node.GetDisplayNode().SetSegmentVisibility(segment_id, segment_id in visible)
    return node
