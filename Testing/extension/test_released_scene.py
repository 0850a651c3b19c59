"""A scene that version 0.1.0 saved with every module's settings. It is never written again."""

import numpy as np
import pytest
import slicer
from PySide6 import QtWidgets

from desktop_double.proxy import native
from desktop_double.widgets import qMRMLNodeComboBox
from MaxFlowSegLib import settings
from MaxFlowSegLib.automatic import settings as automatic
from PhaseFilterLib.settings import Origin, PanelSettings
from SliceInterpLib.settings import FillSettings, InterpolateSettings
from support import slicer_scene as scene
from VoxelFlowSlicer.scene.nodes import singleton

COLUMNS = np.indices((4, 8, 8))[2]


def node(name):
    return slicer.mrmlScene.GetFirstNodeByName(name)


def own(module):
    return singleton("vtkMRMLScriptedModuleNode", module)


def names(holder, *roles):
    return [holder.GetNodeReference(role).GetName() for role in roles]


def open_scene():
    assert slicer.mrmlScene.ReadFromMRB(str(scene.ROOT / "Testing/released/0.1.0/scene.mrb"), True)


def test_the_strokes_and_their_label_model():
    open_scene()
    strokes = node("Strokes")
    for name, where in {"Core": COLUMNS < 2, "Rim": COLUMNS == 3, "Background": COLUMNS > 5}.items():
        assert np.array_equal(scene.voxels(strokes, name, node("Scan")), where)
    stored = settings.Settings.of(strokes)
    assert stored.options == {
        "smoothness": 2,
        "background": "implicit",
        "margin": 4,
        "data_term": "histogram",
        "edge_term": "exponential",
        "edge_sensitivity": 0.5,
        "edge_floor": 0.1,
        "distance": 2,
        "device": "cpu",
    }
    assert (stored.row("Core"), stored.fill_groups) == (settings.Row(1.5, 0.25, "geodesic"), False)
    assert stored.groups(strokes) == {scene.id_of(strokes, "Whole"): ["Core", "Rim"]}
    assert (settings.roi_of(strokes), settings.channels_of(strokes)) == (node("Region"), [node("Second")])
    assert settings.center_of(strokes, "Core").GetNthControlPointPosition(0)[:] == pytest.approx((1, 1, 2))


def test_the_automatic_tools():
    open_scene()
    strokes, panel = node("Strokes"), own("MaxFlowSeg")
    for holder, expected in [
        (strokes, automatic.CordSettings({"slice_similarity": 2}, "Rim", True, "Background")),
        (strokes, automatic.CombineSettings({"method": "energy"}, "Core", "Rim", "Background")),
        (panel, automatic.AtlasSettings({"fusion": "mean", "stiffness": 2})),
        (panel, automatic.TrainingSettings({"components": 20}, "Rim", "Core", "Generated")),
        (panel, automatic.CompareSettings()),
    ]:
        assert type(expected).of(holder) == expected
    assert names(strokes, automatic.CLICK_ROLE) + names(node("Reference"), automatic.SCAN_ROLE) == ["Point", "Scan"]


def test_the_slice_and_phase_tools():
    open_scene()
    assert FillSettings.of(node("Strokes")) == FillSettings({"image_weight": 0.5}, 0, True)
    assert InterpolateSettings.of(own("SliceInterp")) == InterpolateSettings({"method": "cubic", "factor": 3}, 0)
    assert Origin.of(node("Phase")) == Origin(echo_times=[20], in_radians=True)
    options = {"method": "homodyne", "scale": 5}
    assert PanelSettings.of(own("PhaseFilter")) == PanelSettings(options, 2 * np.pi, "", "21", "local", False)


@pytest.mark.parametrize(
    ("module", "choice", "chosen"),
    [
        ("MaxFlowSeg", "mean", {"Second", "Scan", "Strokes", "Reference"}),
        ("SliceInterp", "cubic", {"Scan", "Strokes"}),
        ("PhaseFilter", "homodyne", {"Phase", "Second"}),
    ],
)
def test_each_panel_shows_what_was_chosen(desktop, module, choice, chosen):
    open_scene()
    (widget := desktop.widget(module)).enter()
    root = native(widget.panel.widget)
    assert choice in {box.currentText() for box in root.findChildren(QtWidgets.QComboBox)}
    assert chosen <= {box.currentNode().GetName() for box in root.findChildren(qMRMLNodeComboBox) if box.currentNode()}
    assert desktop.errors == []
