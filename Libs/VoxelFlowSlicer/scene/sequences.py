"""Sequences of volumes. Their items lie outside the scene; a browser shows one at a time in a proxy node."""

from collections.abc import Iterable

import numpy as np
import slicer

from VoxelFlowSlicer.scene.grid import Grid, Node

SEQUENCE = "vtkMRMLSequenceNode"


def items_of(sequence: Node) -> list[Node]:
    return [sequence.GetNthDataNode(number) for number in range(sequence.GetNumberOfDataNodes())]


def whole(node: Node) -> Node:
    """The sequence that `node` is the proxy of, or else `node`."""
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(node)
    return node if browser is None else browser.GetSequenceNode(node)


def browser_of(node: Node) -> Node:
    return slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(node) if node.IsA(SEQUENCE) else None


def shown(node: Node) -> Node:
    """What a view can show: a sequence's proxy, which it may lack, or else `node`."""
    if not node.IsA(SEQUENCE):
        return node
    browser = browser_of(node)
    return browser and browser.GetProxyNode(node)


def add_sequence(arrays: Iterable[np.ndarray], grid: Grid, name: str, index_name: str, browser: Node = None) -> Node:
    """A new sequence of scalar volumes, numbered from 1. It joins `browser`, or gets one of its own."""
    scene, logic = slicer.mrmlScene, slicer.modules.sequences.logic()
    sequence = scene.AddNewNodeByClass(SEQUENCE, scene.GenerateUniqueName(name))
    sequence.SetIndexName(index_name)
    sequence.SetIndexUnit("")
    for number, array in enumerate(arrays, 1):
        item = sequence.SetDataNodeAtValue(slicer.vtkMRMLScalarVolumeNode(), str(number))  # filled first, it is copied
        slicer.util.updateVolumeFromArray(item, array)
        item.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.matrix))
    browser = browser or scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{sequence.GetName()} browser")
    browser.AddSynchronizedSequenceNode(sequence)
    browser.SetSelectedItemNumber(0)  # with none selected, saving changes would add an item
    browser.SetSaveChanges(sequence, True)  # the proxy then shares its item's voxels
    browser.SetOverwriteProxyName(sequence, True)
    logic.UpdateProxyNodesFromSequences(browser)
    browser.GetProxyNode(sequence).SetAndObserveTransformNodeID(grid.parent and grid.parent.GetID())
    return sequence
