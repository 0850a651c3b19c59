"""The Segment Editor's masking settings, for an edit of several segments at once."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import slicer

from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.segments import read_union, segment_ids, visible_ids


@dataclass(frozen=True)
class Masking:
    """The default lets an edit go anywhere and takes nothing from other segments."""

    inside: tuple[str, ...] | None = None
    outside: tuple[str, ...] = ()
    container: str | None = None  # the one segment that edits stay inside, and which therefore takes no part
    intensities: tuple[float, float] | None = None
    overwrite: int = field(default_factory=lambda: slicer.vtkMRMLSegmentEditorNode.OverwriteNone)

    @classmethod
    def of(cls, editor_node: Node, segmentation: Node) -> "Masking":
        if editor_node is None:
            return cls()
        modes, mode = slicer.vtkMRMLSegmentationNode, editor_node.GetMaskMode()
        every, visible = tuple(segment_ids(segmentation)), tuple(visible_ids(segmentation))
        container = editor_node.GetMaskSegmentID() if mode == modes.EditAllowedInsideSingleSegment else None
        inside = {
            modes.EditAllowedInsideAllSegments: every,
            modes.EditAllowedInsideVisibleSegments: visible,
            modes.EditAllowedInsideSingleSegment: tuple(each for each in every if each == container),
        }
        outside = {modes.EditAllowedOutsideAllSegments: every, modes.EditAllowedOutsideVisibleSegments: visible}
        limited = editor_node.GetSourceVolumeIntensityMask()
        intensities = tuple(editor_node.GetSourceVolumeIntensityMaskRange()) if limited else None
        return cls(inside.get(mode), outside.get(mode, ()), container, intensities, editor_node.GetOverwriteMode())

    @property
    def selects_tissue(self) -> bool:
        """Whether the editable voxels are themselves a structure, so that no part of them is mere background."""
        return self.inside is not None or self.intensities is not None

    def area(self, segmentation: Node, edited: Collection[str], grid: Grid) -> np.ndarray | None:
        """The editable area, or None for everywhere. The edited segments do not shut each other out."""
        if self.inside is not None:
            return read_union(segmentation, self.inside, grid)
        others = [each for each in self.outside if each not in edited]
        return ~read_union(segmentation, others, grid) if others else None

    def in_range(self, source: Callable[[], np.ndarray]) -> np.ndarray | None:
        if self.intensities is None:
            return None
        values = source()
        return (values >= self.intensities[0]) & (values <= self.intensities[1])


def require_editable(editable: np.ndarray | None) -> None:
    if editable is not None and not editable.any():
        raise InputError(_("No voxel is editable; check the masking settings and any region of interest."))


def intersection(*masks: np.ndarray | None) -> np.ndarray | None:
    common = None
    for mask in masks:
        if mask is not None:
            common = mask if common is None else common & mask
    return common
