"""One max-flow solve: from the scene to the worker, and from its reply to an edit."""

import dataclasses
import functools
from collections.abc import Collection, Hashable, Mapping

import numpy as np

from MaxFlowSegLib.models import label_model
from MaxFlowSegLib.settings import Settings, center_of, channels_of, roi_of
from voxelflow.errors import InputError
from voxelflow.options import RefineOptions, SegmentOptions
from voxelflow.solver.model_file import model_to_json
from VoxelFlowSlicer.computation import Computation, Started
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene import markups, segments
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Grid
from VoxelFlowSlicer.scene.masking import intersection, require_editable
from VoxelFlowSlicer.scene.volumes import volume_stamp, worker_image
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

MAX_SEGMENTS = 255


class MaxFlow(Computation):
    """`refine` and `background`, when set, override the stored settings."""

    warm_up = "segmentation.warm"
    refine: bool | None = None
    background: str | None = None

    @staticmethod
    def title() -> str:
        return _("Max-flow")

    @staticmethod
    def advice() -> str:
        return _("Paint a stroke in each structure and some around them, then press Initialize.")

    def stamp(self) -> Hashable:
        node = self.segmentation
        centers = (center_of(node, each) for each in segments.segment_ids(node))
        return (
            super().stamp(),
            node.GetAttribute(Settings.ATTRIBUTE),
            markups.roi_stamp(roi_of(node)),
            tuple(map(volume_stamp, channels_of(node))),
            tuple(center and markups.world_points(center) for center in centers),
        )

    def start(self, worker: Worker, extras: Collection[str]) -> Started:
        node, grid, settings = self.segmentation, self.grid(), Settings.of(self.segmentation)
        refine = settings.refine if self.refine is None else self.refine
        settings.options |= self.options
        if self.background is not None:
            settings.background = self.background
        options = settings.all_options()
        groups, chosen = settings.groups(node), self.chosen_ids()
        background = None if refine else settings.named_background(node)
        if background is not None and self.by_visibility and background != self.masking.container:
            chosen = [each for each in segments.segment_ids(node) if each in (*chosen, background)]  # even if hidden
        plain = [each for each in chosen if each not in groups]
        # A hidden group still shapes its members; only its strokes are left out.
        groups = {group: leaves for group, leaves in groups.items() if set(leaves) & set(plain)}
        values = {each: value for value, each in enumerate([*plain, *groups], 1)}
        if len(values) > MAX_SEGMENTS:
            raise InputError(_("At most {count} segments can take part; hide the rest.").format(count=MAX_SEGMENTS))
        marked = {each: values[each] for each in (plain if refine else chosen) if each in values}
        seeds = segments.read_labels(node, marked, grid, below=marked.keys() & groups.keys())
        counts = np.bincount(seeds[seeds != 0], minlength=len(values) + 1)
        empty = [each for each in plain if not counts[values[each]]]
        if background in values:
            options["background"] = values[background]
        self._require_strokes(
            [each for each in plain if each != background],
            empty,
            {group: groups[group] for group in groups if counts[values[group]]},
        )

        editable, mask = self._masks(grid, values, None if refine else seeds)
        used = {each: value for each, value in values.items() if each not in empty}
        model = label_model(node, used, {each: self._center(each, grid) for each in used if settings.row(each).star})
        declared = (RefineOptions if refine else SegmentOptions).declared()
        request = {
            "seeds": seeds,
            "mask": mask,
            "model": model_to_json(model),
            "options": {name: options[name] for name, _option in declared},
            "refine": refine,
            "extras": list(extras),
        }
        unmarked = [each for each in empty if each != background]
        notes = [_("No strokes yet, so left out: {names}.").format(names=self.names(unmarked))] if unmarked else []
        if refine:
            notes.insert(0, _("The new outlines are drawn in the opposite colour."))
        elif self.by_visibility:
            notes += self._hidden(values)
        unions = groups if settings.fill_groups else {}
        unchanged = Edit(node, grid, values, seeds, seeds, self.masking.overwrite, editable, unions=unions, notes=notes)
        job = worker.submit("segmentation.segment", request, worker_image([self.volume, *channels_of(node)], grid))
        return Started(job, functools.partial(self._finish, unchanged, refine))

    def _hidden(self, taking_part: Collection[str]) -> list[str]:
        node = self.segmentation
        others = (each for each in segments.segment_ids(node) if each not in (*taking_part, self.masking.container))
        hidden = [each for each in others if segments.has_voxels(node, each)]
        note = _("Hidden, so left out: {names}. To use one, show it and press Update, or choose it as Background.")
        return [note.format(names=self.names(hidden))] if hidden else []

    def _require_strokes(self, plain: list[str], empty: list[str], painted_groups: Mapping[str, list[str]]) -> None:
        if set(plain) <= set(empty):
            raise InputError(_("Paint strokes in at least one visible segment other than the background."))
        for group, leaves in painted_groups.items():
            if set(leaves) & {*plain, *empty} <= set(empty):
                message = _("The group '{name}' has strokes but none of its members has; paint in a member.")
                raise InputError(message.format(name=self.names([group])))

    def _masks(
        self, grid: Grid, edited: Collection[str], strokes: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """What may change, and what the solver sees. Painting often cuts strokes out of the editable area."""
        area, limits = self.masking.area(self.segmentation, edited, grid), self.in_range(grid)
        if (roi := roi_of(self.segmentation)) is not None:
            inside = self.remembered("roi", (grid.stamp, markups.roi_stamp(roi)), lambda: markups.roi_mask(roi, grid))
            limits = intersection(limits, inside)
        editable = intersection(area, limits)
        require_editable(editable)
        return editable, editable if area is None or strokes is None else intersection(area | (strokes != 0), limits)

    def _center(self, segment_id: str, grid: Grid) -> list[list[int]]:
        center = center_of(self.segmentation, segment_id)
        return [] if center is None else markups.point_indices(center, grid)

    def _finish(self, edit: Edit, refine: bool, reply: Parcel) -> Edit:
        after = reply["labels"]
        background = next((each for each, value in edit.values.items() if value == reply["background"]), None)
        guess = _("'{name}' is taken as the background.")
        notes = [guess.format(name=self.names([background]))] if background and reply["guessed"] and not refine else []
        if self.masking.selects_tissue and reply["guessed"]:
            notes = []
            background = None
        others = [each for each in segments.segment_ids(self.segmentation) if each not in edit.values]
        if background is not None and others:
            # Finished work is not background, whatever the overwrite mode.
            taken = segments.read_union(self.segmentation, others, edit.grid) & (after == reply["background"])
            np.copyto(after, edit.before, where=taken)
        if edit.editable is not None:
            np.copyto(after, edit.before, where=~edit.editable)
        return dataclasses.replace(
            edit.noting(reply, *notes),
            redraws=refine,
            after=after,
            background=None if refine else background,  # an organ around a lesion must not be hidden
            extras={name: reply[name] for name in ("uncertainty", "slices")},
        )
