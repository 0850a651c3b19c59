"""The segments that an empty segmentation is given, so that painting can begin at once."""

from MaxFlowSegLib.presets import BLUE, RED
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.grid import Node

STRUCTURE, BACKGROUND = "VoxelFlowStructure", "VoxelFlowBackground"  # IDs


def _looks() -> dict[str, tuple[str, tuple[float, ...]]]:
    return {STRUCTURE: (_("Structure"), RED), BACKGROUND: (_("Background"), BLUE)}


def add(segmentation: Node) -> bool:
    """Returns whether it had no segments."""
    if segments.segment_ids(segmentation):
        return False
    for segment_id, (name, color) in _looks().items():
        segments.add_segment(segmentation, name, color, segment_id)
    return True


def remove_untouched(segmentation: Node) -> None:
    for segment_id, (name, _color) in _looks().items():
        if segment_id in segments.ids_named(segmentation, name) and not segments.has_voxels(segmentation, segment_id):
            segmentation.RemoveSegment(segment_id)
