"""The base of the widgets that show a node's stored settings."""

import abc
import contextlib
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import slicer
import vtk

from voxelflow.errors import InputError
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import refer
from VoxelFlowSlicer.settings import StoredSettings
from VoxelFlowSlicer.ui import widgets

Stored = TypeVar("Stored", bound=StoredSettings)


def _events() -> tuple[int, ...]:
    return (
        vtk.vtkCommand.ModifiedEvent,
        slicer.vtkMRMLNode.ReferenceModifiedEvent,
        slicer.vtkMRMLNode.ReferenceRemovedEvent,
        slicer.vtkSegmentation.SegmentAdded,
        slicer.vtkSegmentation.SegmentModified,
        slicer.vtkSegmentation.SegmentRemoved,
        slicer.vtkSegmentation.SegmentsOrderModified,
    )


class SettingsView(abc.ABC, Generic[Stored]):
    """Follows the node, so a change made in the panel, the effect or the console shows in all of them."""

    widget: widgets.Widget

    def __init__(self, kind: type[Stored]) -> None:
        self.kind = kind
        self.node: Node = None
        self._tags: list[int] = []

    @abc.abstractmethod
    def show(self, settings: Stored) -> None: ...

    def follow(self, node: Node) -> None:
        if node is not self.node:
            for tag in self._tags:
                self.node.RemoveObserver(tag)
            self.node = node
            self._tags = [node.AddObserver(event, self.refresh) for event in _events()] if node else []
        self.refresh()

    def refresh(self, *_event: Any) -> None:
        self.widget.enabled = self.node is not None
        settings = self.kind()
        if self.node is not None:
            with contextlib.suppress(InputError):  # any attempt to use or change them reports it
                settings = self.kind.of(self.node)
        self.show(settings)

    @contextlib.contextmanager
    def editing(self) -> Iterator[Stored]:
        try:
            with self.kind.editing(self.node) as settings:
                yield settings
        finally:
            self.refresh()

    def refer(self, role: str, *nodes: Node) -> None:
        # Selectors also signal while a scene loads or closes, which is not the user's choice.
        if self.node is not None and not slicer.mrmlScene.IsBatchProcessing():
            refer(self.node, role, *nodes)
