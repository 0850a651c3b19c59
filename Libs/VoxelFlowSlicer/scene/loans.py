"""Changes to the user's own nodes that last only as long as a preview or a comparison.

Slicer gives no notice before it saves a scene. So each node keeps its earlier state in attributes, which are saved too.
"""

import functools
import json
from typing import Any

import slicer

from VoxelFlowSlicer.scene.grid import Node

CHANGED_CLASSES = ("vtkMRMLDisplayNode", "vtkMRMLSliceCompositeNode", "vtkMRMLLayoutNode")


class Loan:
    """`purpose` is stored in scenes, so it must not change."""

    def __init__(self, purpose: str) -> None:
        self.prefix = f"VoxelFlow.Before{purpose}.v1."

    def set(self, node: Node, name: str, value: Any) -> None:
        key = self.prefix + name
        if node.GetAttribute(key) is None:
            earlier = getattr(node, f"Get{name}")()
            node.SetAttribute(key, json.dumps(earlier))
            if name.endswith("ID"):  # loading may give a node another ID, and references follow it
                node.SetNodeReferenceID(key, earlier)
        getattr(node, f"Set{name}")(value)

    def give_back(self, *nodes: Node) -> None:
        """These nodes, or all."""
        for node in nodes or (node for kind in CHANGED_CLASSES for node in slicer.util.getNodesByClass(kind)):
            for key in (key for key in node.GetAttributeNames() if key.startswith(self.prefix)):
                name, value = key.removeprefix(self.prefix), json.loads(node.GetAttribute(key))
                getattr(node, f"Set{name}")(node.GetNodeReferenceID(key) if name.endswith("ID") else value)
                self._forget(node, key)

    def write_off(self, node: Node) -> None:
        """Leave the node as it is now."""
        for key in (key for key in node.GetAttributeNames() if key.startswith(self.prefix)):
            self._forget(node, key)

    @staticmethod
    def _forget(node: Node, key: str) -> None:
        node.RemoveAttribute(key)
        node.RemoveNodeReferenceIDs(key)


PREVIEW = Loan("Preview")


@functools.cache
def give_back_in_loaded_scenes() -> None:
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, lambda *_event: PREVIEW.give_back())
