"""Takes the manual's screenshots inside a desktop Slicer. See `make pictures`."""

import importlib
import sys
from pathlib import Path

import numpy as np
import qt
import slicer
from PIL import Image

sys.path.insert(0, str(Path(__file__).parent))

from hands import (
    choose,
    click,
    editor,
    fresh_scene,
    is_gray,
    is_yellow,
    load_sample,
    offers,
    open_module,
    picture,
    rest,
    text,
    turn_to,
    wait,
    window,
)
from workflows import previewed, with_effect

ROOT = Path(__file__).parents[2]
ON_STROKES = (47, 48, 30)
SIZE = (1200, 748)


def photograph(*paths):
    """In 256 colours, which keeps the files small."""
    slicer.util.resetThreeDViews()
    rest(1.5)
    image = Image.fromarray(picture(window()).astype(np.uint8))
    for path in paths:
        image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(ROOT / path, optimize=True)


def effect():
    with_effect("VoxelFlowTumour", "Max-flow")
    previewed(ON_STROKES)
    photograph("docs/images/effect.png")


def panel():
    open_module("MaxFlowSeg")
    click("Load sample")
    click("Groups and shapes")
    choose("Tumour core and oedema")
    click("Groups and shapes")
    previewed(ON_STROKES)
    click("Show 3D", slicer.modules.MaxFlowSegWidget.panel.controls.display)
    photograph("docs/images/panel.png", "Resources/Screenshots/max-flow.png")


def cord():
    with_effect("VoxelFlowCord", "Spinal cord")
    previewed((28.5, 24, 15), lambda name, point: not is_gray(name, point))
    photograph("docs/images/cord-effect.png")


def filling():
    with_effect("VoxelFlowThickSlices", "Interpolate slices")
    editor().setCurrentSegmentID(editor().segmentationNode().GetSegmentation().GetNthSegmentID(0))
    previewed((46, 48, 32), is_yellow)
    photograph("docs/images/slices-effect.png")


def slices():
    logic = importlib.import_module("SliceInterp").SliceInterpLogic()
    logic.fill(*logic.load_sample())
    open_module("SliceInterp")
    click("Apply")
    click("Before and after")
    photograph("docs/images/slices-panel.png")


def phase():
    load_sample("VoxelFlowPhase")
    open_module("PhaseFilter")
    click("Apply")
    wait(lambda: "Show:" in text(), "the maps")
    photograph("docs/images/phase-panel.png")


def atlases():
    open_module("MaxFlowSeg")
    turn_to("Atlases")
    click("Load sample")
    click("Fuse")
    wait(lambda: offers("Save CSV…"), "the fusion")
    photograph("docs/images/atlases-panel.png")


importlib.import_module("MaxFlowSeg").MaxFlowSegLogic().install()
slicer.util.setDataProbeVisible(False)
slicer.util.setApplicationLogoVisible(False)
window().statusBar().findChild(qt.QToolButton).hide()  # the log's
for scene in (effect, panel, cord, filling, slices, atlases, phase):
    fresh_scene()
    window().resize(*SIZE)
    scene()
fresh_scene()
slicer.util.exit(0)
