"""Checking nodes, and referring from one to others."""

from typing import Any

import slicer

from voxelflow.errors import InputError
from VoxelFlowSlicer.errors import WorkerError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node


def is_in_scene(node: Node) -> bool:
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def require_node(node: Any, class_name: str, role: str) -> None:
    if not (hasattr(node, "IsA") and node.IsA(class_name) and is_in_scene(node)):
        raise InputError(_("Choose {role} that is in the scene.").format(role=role))


def require_segmentation(node: Any) -> None:
    require_node(node, "vtkMRMLSegmentationNode", _("a segmentation"))


def require_present(*nodes: Node) -> None:
    """For the inputs of work that has started."""
    for node in nodes:
        if not is_in_scene(node):
            message = _("Stopped, because '{name}' was deleted or its scene was closed. Nothing was changed.")
            raise WorkerError(message.format(name=node.GetName()))


def singleton(class_name: str, tag: str) -> Node:
    """Look it up each time: closing or loading a scene may replace it."""
    node = slicer.mrmlScene.GetSingletonNode(tag, class_name)
    if node is None:
        node = slicer.mrmlScene.CreateNodeByClass(class_name)
        node.UnRegister(None)  # Python holds the only reference now
        node.SetSingletonTag(tag)
        node = slicer.mrmlScene.AddNode(node)
    return node


def add_temporary(node: Node) -> Node:
    """It is not saved with the scene. Nor is it in the Data module, whose items would be."""
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(node):
        hierarchy.RemoveItem(item, False)
    return node


def remove_with_display(node: Node) -> None:
    for each in (node and node.GetDisplayNode(), node):
        if is_in_scene(each):
            slicer.mrmlScene.RemoveNode(each)


def referred(holder: Node, role: str) -> list[Node]:
    count = holder.GetNumberOfNodeReferences(role)
    return [node for n in range(count) if (node := holder.GetNthNodeReference(role, n))]


def refer(holder: Node, role: str, *nodes: Node) -> None:
    with slicer.util.NodeModify(holder):
        holder.RemoveNodeReferenceIDs(role)
        for node in filter(None, nodes):
            holder.AddNodeReferenceID(role, node.GetID())
        holder.Modified()
