"""The base of the modules' console interfaces."""

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from voxelflow.errors import InputError
from VoxelFlowSlicer.computation import Computation
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import require_node, require_segmentation
from VoxelFlowSlicer.scene.segments import find_segment
from VoxelFlowSlicer.worker import install
from VoxelFlowSlicer.worker.client import Worker, shared_worker

Kind = TypeVar("Kind", bound=Computation)


class Logic:
    warm_up: ClassVar[str]  # the worker's task that compiles the module's kernels

    def __init__(self, worker: Worker | None = None) -> None:
        self.worker = worker or shared_worker()

    def install(self, *, gpu: bool = False) -> str:
        """Install the worker's packages without asking. Returns the device, "cpu" or "cuda"."""
        for packages in (install.CPU, install.GPU)[: 1 + gpu]:
            self.worker.wait(self.worker.install(packages, self.warm_up))
        return self.worker.device


def console_computation(
    kind: type[Kind], volume: Node, segmentation: Node, segments: Iterable[str] | None, editor: Any
) -> Kind:
    """`segments` are names or IDs, and `editor` is a Segment Editor widget, its node or None."""
    require_segmentation(segmentation)
    editor_node = editor.mrmlSegmentEditorNode() if hasattr(editor, "mrmlSegmentEditorNode") else editor
    if editor is not None:
        require_node(editor_node, "vtkMRMLSegmentEditorNode", _("an editor"))
        if editor_node.GetSegmentationNode() is not segmentation:
            raise InputError(_("The editor is on another segmentation, so its masking and undo do not apply."))
    return kind(volume, segmentation, editor_node, None if segments is None else find_segments(segmentation, segments))


def apply_edit(edit: Edit, editor: Any) -> list[str]:
    """Write as one undo step, if `editor` is a widget. Returns the notes."""
    edit.apply(getattr(editor, "saveStateForUndo", lambda: None))
    return list(edit.notes)


def listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def find_segments(segmentation: Node, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(find_segment(segmentation, name) for name in listed(names))
