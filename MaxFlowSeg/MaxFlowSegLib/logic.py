"""The console interface: one blocking call per feature."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np

from MaxFlowSegLib import models, sample, settings, uncertainty
from MaxFlowSegLib.automatic.logic import AtlasTool, ComparisonTool, ContrastTool, CordTool
from MaxFlowSegLib.computation import MaxFlow
from MaxFlowSegLib.presets import presets
from voxelflow.errors import InputError
from voxelflow.solver.model_file import load_model, save_model
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import Logic, apply_edit, console_computation, find_segments, listed
from VoxelFlowSlicer.oneshot import Progress
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import refer, require_node, require_segmentation
from VoxelFlowSlicer.scene.segments import add_segment, find_segment
from VoxelFlowSlicer.worker.client import Worker

UNCHANGED: Any = object()


class MaxFlowSegLogic(Logic):
    """Segments are given by name or ID. Bad input raises `voxelflow.InputError`, and other failures `WorkerError`.

    >>> logic = MaxFlowSegLogic()
    >>> volume, segmentation = logic.load_sample()
    >>> notes = logic.segment(volume, segmentation)
    """

    warm_up = MaxFlow.warm_up

    def __init__(self, worker: Worker | None = None) -> None:
        super().__init__(worker)
        cord = CordTool(self.worker)
        self.load_cord_sample, self.configure_cord = cord.load_cord_sample, cord.configure_cord
        self.segment_cord, self.cord_areas, self.train_cord = cord.segment_cord, cord.cord_areas, cord.train_cord
        self.fuse_atlases = AtlasTool(self.worker).fuse_atlases
        self.combine_channels = ContrastTool(self.worker).combine_channels
        self.compare = ComparisonTool(self.worker).compare

    def load_sample(self) -> tuple[Node, Node]:
        """A generated volume, and a segmentation with strokes on it, shown in the views."""
        return sample.load()

    def segment(self, volume: Node, segmentation: Node, **keywords: Any) -> list[str]:
        """Grow the strokes in `segmentation`, in place. Returns notes on the result.

        Keywords
        --------
        segments
            Those that take part; by default the visible ones.
        editor
            A Segment Editor widget, whose masking is honoured and which can undo the call, or just its node.
        progress
            Called with a number from 0 to 1 while waiting.
        **options
            Those of `voxelflow.RefineOptions`, for this call only.
        """
        return self._apply(volume, segmentation, refine=False, **keywords)

    def refine(self, volume: Node, segmentation: Node, **keywords: Any) -> list[str]:
        """Snap existing segments to the image, in place. Takes the keywords of `segment`."""
        return self._apply(volume, segmentation, refine=True, **keywords)

    def uncertainty(self, volume: Node, segmentation: Node, **keywords: Any) -> Node:
        """A volume of the entropy, in bits, of the result that the strokes would give."""
        return uncertainty.store_volume(self._compute(volume, segmentation, ["uncertainty"], **keywords))

    def go_to_uncertain_slice(self, volume: Node, segmentation: Node, **keywords: Any) -> np.ndarray | None:
        """Move the slice views to where strokes would help most. Returns that world point."""
        return uncertainty.go_to_slices(self._compute(volume, segmentation, ["slices"], **keywords))

    def configure(
        self,
        segmentation: Node,
        *,
        roi: Node = UNCHANGED,
        channels: Sequence[Node] = UNCHANGED,
        fill_groups: bool = UNCHANGED,
        background: str = UNCHANGED,
        **options: Any,
    ) -> None:
        """Store settings that the panel, the effect and later calls all use. `background` may name a segment."""
        require_segmentation(segmentation)
        if roi not in (None, UNCHANGED):
            require_node(roi, "vtkMRMLMarkupsROINode", _("a region of interest"))
        for channel in () if channels is UNCHANGED else listed(channels):
            require_node(channel, "vtkMRMLScalarVolumeNode", _("a channel"))
        with settings.Settings.editing(segmentation) as stored:
            stored.options |= options
            if background is not UNCHANGED:
                stored.options["background"], stored.background = settings.background_choice(segmentation, background)
            if fill_groups is not UNCHANGED:
                stored.fill_groups = bool(fill_groups)
        if roi is not UNCHANGED:
            refer(segmentation, settings.ROI_ROLE, roi)
        if channels is not UNCHANGED:
            refer(segmentation, settings.CHANNEL_ROLE, *listed(channels))

    def configure_segment(
        self,
        segmentation: Node,
        segment: str,
        *,
        smoothness: float = UNCHANGED,
        bias: float = UNCHANGED,
        star: str | None = UNCHANGED,
        center: Node = UNCHANGED,
        members: Iterable[str] = UNCHANGED,
    ) -> None:
        """Set a segment's or group's row. `star` is "straight", "geodesic" or None; `center` is a point list."""
        require_segmentation(segmentation)
        segment_id = find_segment(segmentation, segment)
        if center not in (None, UNCHANGED):
            require_node(center, "vtkMRMLMarkupsNode", _("a star centre"))
        with settings.Settings.editing(segmentation) as stored:
            if (bias if stored.is_group(segment_id) else members) is not UNCHANGED:
                raise InputError(_("Only a group has members, and only a plain segment has a bias."))
            if members is not UNCHANGED:
                members = find_segments(segmentation, members)
            if center not in (None, UNCHANGED) and star is UNCHANGED:
                star = stored.row(segment_id).star or "straight"
            values = {"smoothness": smoothness, "bias": bias, "star": star, "members": members}
            stored.change(segment_id, **{name: value for name, value in values.items() if value is not UNCHANGED})
        if center is not UNCHANGED:
            refer(segmentation, settings.center_role(segment_id), center)

    def add_group(self, segmentation: Node, name: str, members: Iterable[str]) -> str:
        """Add a segment that stands for the union of `members`, which may be groups too. Returns its ID."""
        require_segmentation(segmentation)
        row = settings.Row(members=find_segments(segmentation, members))
        if not row.members:
            raise InputError(_("Select the segments to group first."))
        with settings.Settings.editing(segmentation) as stored:
            segment_id = add_segment(segmentation, name)
            stored.rows[segment_id] = row
        return segment_id

    def use_preset(self, segmentation: Node, name: str) -> None:
        """Set up "wall", "layers" or "tumour", adding the segments that are missing."""
        require_segmentation(segmentation)
        if name not in presets():
            raise InputError(
                _("There is no preset '{name}'; choose {names}.").format(name=name, names=", ".join(presets()))
            )
        models.adopt(segmentation, presets()[name][1])

    def load_model(self, segmentation: Node, path: str | PathLike[str]) -> None:
        require_segmentation(segmentation)
        models.adopt(segmentation, load_model(path))

    def save_model(self, segmentation: Node, path: str | PathLike[str]) -> None:
        require_segmentation(segmentation)
        save_model(models.portable_model(segmentation), path)

    def _apply(self, volume: Node, segmentation: Node, editor: Any = None, **keywords: Any) -> list[str]:
        return apply_edit(self._compute(volume, segmentation, [], editor=editor, **keywords), editor)

    def _compute(
        self,
        volume: Node,
        segmentation: Node,
        extras: list[str],
        *,
        refine: bool = False,
        segments: Iterable[str] | None = None,
        editor: Any = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Edit:
        computation = console_computation(MaxFlow, volume, segmentation, segments, editor)
        if "background" in options:
            options["background"], computation.background = settings.background_choice(
                segmentation, options["background"]
            )
        computation.refine, computation.options = refine, options
        return computation.run(self.worker, extras, progress)
