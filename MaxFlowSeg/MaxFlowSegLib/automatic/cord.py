"""One segmentation of the spinal cord: from the scene to the worker, and from its reply to an edit."""

import dataclasses
import functools
import uuid
import zlib
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from MaxFlowSegLib.automatic.cases import only_id
from MaxFlowSegLib.automatic.settings import CLICK_ROLE, CordSettings
from MaxFlowSegLib.settings import channels_of
from voxelflow.cord.options import OUTSIDE, TISSUES
from voxelflow.cord.orientation import Orientation, orientation_of
from voxelflow.errors import InputError
from VoxelFlowSlicer.computation import Computation, Started
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import listed
from VoxelFlowSlicer.scene import markups, segments
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.masking import intersection, require_editable
from VoxelFlowSlicer.scene.nodes import require_node
from VoxelFlowSlicer.scene.volumes import volume_stamp, worker_image
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel


@dataclass(frozen=True)
class Doubt:
    slice: int
    reason: str
    point: np.ndarray  # the cord's centre, in the world


class Inputs:
    """A segmentation's stored inputs. `keywords`, which are those of `configure_cord`, override them."""

    def __init__(self, segmentation: Node, **keywords: Any) -> None:
        settings = self.settings = CordSettings.of(segmentation)
        self.click = keywords.pop("click", segmentation.GetNodeReference(CLICK_ROLE))
        self.channels = listed(keywords.pop("channels", channels_of(segmentation)) or ())
        if self.click is not None:
            require_node(self.click, "vtkMRMLMarkupsFiducialNode", _("a point in the cord"))
        for channel in self.channels:
            require_node(channel, "vtkMRMLScalarVolumeNode", _("a channel"))
        for name in keywords.keys() & {"mask", "outside"}:
            segment = keywords.pop(name)
            setattr(settings, name, "" if segment is None else segments.find_segment(segmentation, segment))
        settings.keep_painted = bool(keywords.pop("keep_painted", settings.keep_painted))
        if "model" in keywords:
            model = keywords.pop("model") or ""
            settings.model = str(Path(model).absolute()) if model and isinstance(model, str | PathLike) else model
        settings.options |= keywords
        settings.check()


class Cord(Computation):
    """It writes the segments named like `TISSUES`, adding any that is missing. `options` are keywords of `Inputs`."""

    warm_up = "cord.warm"

    @staticmethod
    def title() -> str:
        return _("Spinal cord")

    @staticmethod
    def advice() -> str:
        return _("Choose an axial MR scan and press Initialize. No strokes are needed.")

    def stamp(self) -> Hashable:
        node = self.segmentation
        click = self.options.get("click", node.GetNodeReference(CLICK_ROLE))
        channels = map(volume_stamp, self.options.get("channels", channels_of(node)))
        stored = node.GetAttribute(CordSettings.ATTRIBUTE)
        return super().stamp(), stored, click and markups.world_points(click), tuple(channels)

    def start(self, worker: Worker, _extras: Collection[str]) -> Started:
        node, grid, inputs = self.segmentation, self.grid(), Inputs(self.segmentation, **self.options)
        values = {only_id(node, name) or uuid.uuid4().hex: value for value, (name, _color) in TISSUES.items()}
        present = [each for each in values if each in segments.segment_ids(node)]
        before = np.stack([segments.read_labels(node, {e: v} if e in present else {}, grid) for e, v in values.items()])
        mask_id = inputs.settings.mask if inputs.settings.mask in segments.segment_ids(node) else ""
        mask = self._mask(present if mask_id in present else [mask_id], grid) if mask_id else None
        editable = intersection(self.masking.area(node, [*values, mask_id], grid), self.in_range(grid))
        require_editable(editable)
        clicks = markups.point_indices(inputs.click, grid) if inputs.click and mask is None else []
        request = {"click": clicks[-1] if clicks else None, "mask": mask, "model": inputs.settings.model or None}
        request |= {"seeds": self._seeds(inputs.settings, before, [*values, mask_id], grid)}
        request |= geometry_of(grid) | inputs.settings.all_options()
        job = worker.submit("cord.segment", request, worker_image([self.volume, *inputs.channels], grid))
        unchanged = Edit(
            node,
            grid,
            values,
            before,
            before,
            # Slicer overwrites by default, which would erase a lesion or an outline of the cord whole.
            slicer.vtkMRMLSegmentEditorNode.OverwriteNone,
            editable,
            layer_of={each: layer for layer, each in enumerate(values)},
            added={each: TISSUES[value] for each, value in values.items() if each not in present},
        )
        return Started(job, functools.partial(_finish, unchanged))

    def _seeds(self, settings: CordSettings, tissues: np.ndarray, cord: list[str], grid: Grid) -> np.ndarray | None:
        seeds = tissues.max(0) if settings.keep_painted else np.zeros(grid.shape, np.uint8)
        if settings.outside in segments.segment_ids(self.segmentation):
            if settings.outside in cord:
                message = _("'{name}' is part of the cord; paint what is not cord in another segment.")
                raise InputError(message.format(name=self.names([settings.outside])))
            seeds[segments.read_union(self.segmentation, [settings.outside], grid)] = OUTSIDE
        return seeds if seeds.any() else None

    def _mask(self, ids: list[str], grid: Grid) -> np.ndarray:
        if not (mask := segments.read_union(self.segmentation, ids, grid)).any():
            raise InputError(
                _("The cord mask '{name}' is empty; paint it, or choose none.").format(name=self.names(ids))
            )
        return mask


def geometry_of(grid: Grid) -> dict[str, Any]:
    """The library's `spacing` and `orientation`."""
    axes, spacing = grid.world_axes()
    return {"spacing": spacing, "orientation": orientation_of(axes[:, ::-1])}


def axial_axis(grid: Grid) -> int:
    return Orientation.parse(geometry_of(grid)["orientation"], grid.shape).axes[0]


def slice_key(slices: np.ndarray, number: int) -> str:
    """Stands for an axial slice with exactly these labels."""
    return f"{number} {zlib.crc32(slices[number].tobytes()):x}"


def _finish(edit: Edit, reply: Parcel) -> Edit:
    """Slices in which no cord was found keep what they hold."""
    labels, grid, axis = reply["labels"], edit.grid, axial_axis(edit.grid)
    found = labels.any(tuple({0, 1, 2} - {axis}), keepdims=True)
    editable, notes = found if edit.editable is None else found & edit.editable, []
    after = np.stack([labels * (labels == value) for value in edit.values.values()])
    np.copyto(after, edit.before, where=~editable)
    if edit.before.any(where=~found):
        notes.append(_("The segments stay as they are in the slices where no cord was found."))
    if edit.editable is not None and labels.any(where=~edit.editable):
        notes.append(_("The masking settings leave out some or all of the cord."))
    slices, rows = np.moveaxis(after.max(0), axis, 0), reply["areas"]
    reasons = {slice_key(slices, row["slice"]): row["doubt"] for row in rows}
    doubts = [Doubt(r["slice"], r["doubt"], _centre(labels, axis, r["slice"], grid)) for r in rows if r["doubt"]]
    summary = _("Slices with cord: {count}.").format(count=len(rows))
    if doubts:
        summary += " " + _("To check: {count}.").format(count=len(doubts))
    return dataclasses.replace(
        dataclasses.replace(edit, notes=notes, places={summary: doubts[0].point} if doubts else {}).noting(
            reply, summary
        ),
        after=after,
        editable=editable,
        extras={"doubts": doubts},
        on_applied=functools.partial(_remember, edit.segmentation, reasons),
    )


def _centre(labels: np.ndarray, axis: int, number: int, grid: Grid) -> np.ndarray:
    return grid.to_world(np.insert(np.argwhere(labels.take(number, axis)).mean(0), axis, number))


def _remember(segmentation: Node, reasons: Mapping[str, str]) -> None:
    """Earlier doubts stay, since Undo may bring their slices back."""
    with CordSettings.editing(segmentation) as settings:
        settings.doubts = {key: reason for key, reason in {**settings.doubts, **reasons}.items() if reason}
