"""Loading a folder of atlases, laid out as for the `fuse` command."""

from pathlib import Path

import slicer

from MaxFlowSegLib.automatic.settings import SCAN_ROLE
from MaxFlowSegLib.settings import CHANNEL_ROLE
from voxelflow.errors import InputError
from voxelflow.io.folders import atlas_files
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import new_nodes_removed_on_failure
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import refer


def load(folder: Path) -> list[Node]:
    """The segmentations, hidden, each of which knows its volumes."""
    with new_nodes_removed_on_failure():
        return [_load(*paths) for paths in atlas_files(folder)[0]]


def _load(*paths: Path) -> Node:
    *images, labels = paths
    name, modules = labels.parent.name, slicer.modules
    volumes = [_loaded(modules.volumes.logic().AddArchetypeVolume(str(path), name), path) for path in images]
    segmentation = _loaded(modules.segmentations.logic().LoadSegmentationFromFile(str(labels)), labels)
    segmentation.SetName(slicer.mrmlScene.GenerateUniqueName(_("{name} labels").format(name=name)))
    segmentation.SetDisplayVisibility(False)
    refer(segmentation, SCAN_ROLE, volumes[0])
    refer(segmentation, CHANNEL_ROLE, *volumes[1:])
    return segmentation


def _loaded(node: Node, path: Path) -> Node:
    if node is None:
        raise InputError(_("Slicer cannot load {path}, so no atlas was added.").format(path=path))
    return node
