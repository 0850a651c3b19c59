"""One filling of the gaps between drawn slices: from the scene to the worker, and from its reply to an edit."""

import dataclasses
import functools
from collections.abc import Collection, Hashable

import numpy as np
import slicer

from SliceInterpLib.settings import FillSettings
from voxelflow.errors import InputError
from voxelflow.imaging.boxes import bounding_box
from VoxelFlowSlicer.computation import Computation, Started
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Grid
from VoxelFlowSlicer.scene.masking import intersection, require_editable
from VoxelFlowSlicer.scene.volumes import worker_image
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel


class Fill(Computation):
    """`options` may hold `axis` too. The console chooses its segments itself, and clears `follows_selection`."""

    warm_up = "slices.warm_fill"
    follows_selection = True

    @staticmethod
    def title() -> str:
        return _("Interpolate slices")

    @staticmethod
    def advice() -> str:
        return _("Draw a segment completely on a few slices, then press Initialize.")

    def stamp(self) -> Hashable:
        node = self.segmentation
        selection = self.editor_node.GetSelectedSegmentID() if self._selected_only() else None
        return super().stamp(), node.GetAttribute(FillSettings.ATTRIBUTE), selection, tuple(segments.visible_ids(node))

    def chosen_ids(self) -> list[str]:
        if not self._selected_only():
            return super().chosen_ids()
        selected = {self.editor_node.GetSelectedSegmentID()} - {self.masking.container}
        return [each for each in segments.segment_ids(self.segmentation) if each in selected]

    def start(self, worker: Worker, _extras: Collection[str]) -> Started:
        node, grid, chosen = self.segmentation, self.grid(), self.chosen_ids()
        settings = FillSettings.of(node).overridden(**self.options)
        values = {each: value for value, each in enumerate(chosen, 1)}
        drawn, layer_of = segments.read_layers(node, values, grid)
        if not layer_of:
            raise InputError(
                _("Select a segment that is drawn on at least two slices.")
                if self._selected_only()
                else _("Draw a visible segment on at least two slices.")
            )
        allowed = intersection(self.masking.area(node, chosen, grid), self.in_range(grid))
        require_editable(allowed)
        free, notes = self._clear_of_others(chosen, drawn, grid)
        if empty := [each for each in chosen if each not in layer_of]:
            notes.append(_("Nothing is drawn yet, so left out: {names}.").format(names=self.names(empty)))
        editable = intersection(allowed, free)
        request = {"layers": drawn, "mask": editable, "names": [self.names([each]) for each in chosen]}
        job = worker.submit("slices.fill", request | settings.keywords(), worker_image([self.volume], grid))
        used = {each: values[each] for each in layer_of}
        unchanged = Edit(node, grid, used, drawn, drawn, self.masking.overwrite, notes=notes, layer_of=layer_of)
        return Started(job, functools.partial(self._finish, unchanged))

    def _selected_only(self) -> bool:
        return self.follows_selection and not FillSettings.of(self.segmentation).all_visible

    def _clear_of_others(self, chosen: list[str], drawn: np.ndarray, grid: Grid) -> tuple[np.ndarray | None, list[str]]:
        """Where filling takes nothing from the other visible segments, unless editing is set to be inside them."""
        masking, node = self.masking, self.segmentation
        others = [each for each in segments.visible_ids(node) if each not in (*chosen, *(masking.inside or ()))]
        if not others or masking.overwrite == slicer.vtkMRMLSegmentEditorNode.OverwriteNone:
            return None, []
        taken = segments.read_union(node, others, grid)
        note = _("Other visible segments are not entered. To fill into one, hide it or allow overlap.")
        return ~taken, [note] if taken[bounding_box(drawn.max(0))].any() else []

    def _finish(self, edit: Edit, reply: Parcel) -> Edit:
        added = np.unique(reply["layers"][reply["layers"] != edit.before])
        filled = [each for each, value in edit.values.items() if value in added]
        notes = [_("Filled, as estimates: {names}.").format(names=self.names(filled))] if filled else []
        return dataclasses.replace(edit.noting(reply, *notes), after=reply["layers"])
