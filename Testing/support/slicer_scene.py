"""Slicer's real libraries without the desktop, and a few things that a user does to a scene."""

import functools
import os
import tempfile
import time
import types
from pathlib import Path

import numpy as np
import slicer

ROOT = Path(__file__).resolve().parents[2]
AREAS = [
    "Everywhere",
    "InsideAllSegments",
    "InsideVisibleSegments",
    "OutsideAllSegments",
    "OutsideVisibleSegments",
    "InsideSingleSegment",
]
OVERWRITES = ["AllSegments", "VisibleSegments", "None"]
MODULE_LOGICS = {
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
    "Sequences": slicer.vtkSlicerSequencesLogic,
    "Tables": slicer.vtkSlicerTablesLogic,
}


@functools.cache
def scratch():
    return tempfile.TemporaryDirectory(prefix="voxelflow-scene-")


@functools.cache
def application_logic():
    """Creates `slicer.mrmlScene` and `slicer.modules` on the first call."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    colours = application.GetColorLogic()
    colours.SetMRMLScene(scene)
    colours.AddDefaultColorNodes()
    application.SetModuleLogic("Colors", colours)
    scene.SetCacheManager(slicer.vtkCacheManager())
    scene.GetCacheManager().SetRemoteCacheDirectory(scratch().name)
    scene.SetDataIOManager(slicer.vtkDataIOManager())
    scene.GetDataIOManager().SetCacheManager(scene.GetCacheManager())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    slicer.modules = types.SimpleNamespace()
    for name, cls in MODULE_LOGICS.items():
        logic = cls()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
    return application


def use_present_packages(home):
    """An empty package folder counts as installed, so the worker runs on this Python's own numba."""
    from VoxelFlowSlicer.worker import install

    os.environ["VOXELFLOW_HOME"] = str(home)
    os.environ.setdefault("NUMBA_CACHE_DIR", "")  # the cache beside the sources, which the library's tests fill too
    install.CPU.folder.mkdir(parents=True, exist_ok=True)


def editor_logic(segmentation=None, volume=None):
    logic = slicer.vtkSlicerSegmentEditorLogic()
    logic.SetMRMLApplicationLogic(application_logic())
    logic.SetMRMLScene(slicer.mrmlScene)
    logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())
    if segmentation is not None:
        logic.SetSegmentEditorNode(add_node("SegmentEditor"))
        logic.SetSegmentationNode(segmentation)
        logic.SetSourceVolumeNode(volume)
    return logic


def add_node(kind, name=""):
    return slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node", name)


def segmentation_of(volume, **masks):
    """Each segment's ID is its name, and each has a layer of its own."""
    segmentation = add_node("Segmentation", "Segmentation")
    segmentation.CreateDefaultDisplayNodes()
    segmentation.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    for name, mask in masks.items():
        segment = slicer.vtkSegment()
        segment.SetName(name)
        segment.AddRepresentation("Binary labelmap", labelmap(mask, volume))
        segmentation.GetSegmentation().AddSegment(segment, name)
    return segmentation


def labelmap(mask, volume):
    image = slicer.vtkSlicerSegmentationsModuleLogic.CreateOrientedImageDataFromVolumeNode(
        volume, volume.GetParentTransformNode()
    )
    image.UnRegister(None)
    image.AllocateScalars(3, 1)  # unsigned char
    np.asarray(image.GetPointData().GetScalars())[:] = mask.ravel()
    return image


def id_of(segmentation, name):
    return segmentation.GetSegmentation().GetSegmentIdBySegmentName(name)


def paint(editor, name, mask, *, erase=False):
    """One stroke, as the Paint or Erase effect makes it."""
    node = editor.GetSegmentEditorNode()
    segmentation, mode = (
        node.GetSegmentationNode(),
        editor.ModificationModeRemove if erase else editor.ModificationModeAdd,
    )
    editor.SaveStateForUndo()
    stroke = labelmap(mask, node.GetSourceVolumeNode())
    editor.ModifySegmentByLabelmap(segmentation, id_of(segmentation, name), stroke, mode, True, False)


def voxels(segmentation, name, volume):
    """A segment on a volume's grid, as Slicer itself exports it."""
    before = node_ids()
    exported = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, id_of(segmentation, name), volume) > 0
    for leftover in node_ids() - before:
        if node := slicer.mrmlScene.GetNodeByID(leftover):
            slicer.mrmlScene.RemoveNode(node)
    return exported


def contents(segmentation, volume):
    content = segmentation.GetSegmentation()
    names = (content.GetSegment(each).GetName() for each in content.GetSegmentIDs())
    return {name: voxels(segmentation, name, volume).tobytes() for name in names}


def node_ids():
    return {node.GetID() for node in slicer.mrmlScene.GetNodes()}


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def follow(live, condition=None, seconds=180):
    """Poll a live preview as its timer would, by default until it is up to date or has ended."""
    from VoxelFlowSlicer.live import POLL_MILLISECONDS

    deadline = time.monotonic() + seconds
    while not (condition() if condition else live.current or not live.active):
        assert time.monotonic() < deadline, f"Timed out: {live.message}"
        time.sleep(POLL_MILLISECONDS / 1000)
        live.poll()


def pose(angles, shift, scale=(1, 1, 1)):
    from scipy.spatial.transform import Rotation  # not at start-up, which a test keeps free of SciPy

    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * scale, shift
    return matrix


def move(node, matrix):
    transform = add_node("LinearTransform")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())
    return matrix


def set_geometry(segmentation, matrix, extent):
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(slicer.util.vtkMatrixFromArray(matrix), extent)
    segmentation.GetSegmentation().SetConversionParameter("Reference image geometry", geometry)
