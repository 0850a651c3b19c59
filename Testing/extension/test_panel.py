"""Whole workflows in the MaxFlowSeg panel, by clicking."""

import numpy as np
import pytest
import slicer
from PySide6 import QtCore, QtWidgets

from desktop_double.application import SampleDataLogic
from desktop_double.proxy import native
from desktop_double.user import User, Workplace
from MaxFlowSegLib.settings import Settings, center_of, channels_of, roi_of
from support.slicer_scene import add_node, application_logic, dice, id_of, paint, voxels


class PanelUser(User):
    def __init__(self, desktop):
        self.desktop, self.module = desktop, desktop.widget("MaxFlowSeg")
        self.module.enter()
        panel = self.module.panel
        self.editor, self.live = native(panel.editor.widget), panel.controls.live
        super().__init__(panel.widget)

    def settle(self):
        self.desktop.wait(lambda: self.live.current or not self.live.active)


@pytest.fixture
def user(desktop, case):
    return PanelUser(desktop)


def test_from_a_bare_volume_to_a_tumour_with_a_preset(desktop, case):
    slicer.mrmlScene.RemoveNode(case.segmentation)
    user = PanelUser(desktop)
    user.choose("Tumour core and oedema")
    assert list(user.rows()) == ["Background", "Whole tumour", "Whole tumour/Core", "Whole tumour/Oedema"]
    segmentation = user.editor.segmentationNode()
    for value, path in enumerate(("Whole tumour/Core", "Whole tumour/Oedema", "Background"), 1):
        user.select(path)
        name = segmentation.GetSegmentation().GetSegment(user.editor.currentSegmentID()).GetName()
        paint(user.editor.logic, name, case.strokes == value)
    user.click("Initialize")
    user.settle()
    stroke = np.roll(case.strokes == 1, 24, axis=2)
    paint(user.editor.logic, "Whole tumour", stroke)
    user.click("Apply")
    user.settle()
    core, oedema, whole = (case.voxels(name, segmentation) for name in ("Core", "Oedema", "Whole tumour"))
    assert min(dice(core, case.truth == 1), dice(oedema, case.truth == 2)) > 0.93
    assert np.array_equal(whole, core | oedema)
    assert whole[stroke].all()
    user.editor.undo()
    assert np.array_equal(case.voxels("Whole tumour", segmentation), stroke)
    assert not desktop.errors


def test_grouping_regrouping_and_deleting(user, desktop, case):
    assert not user.offers("New group")
    user.select("Core", "Oedema")
    user.click("New group")
    first, second = "Group 1", "Group 2"
    user.select(f"{first}/Oedema", "Background")
    user.click("New group")
    assert set(user.rows()) == {
        first,
        f"{first}/Core",
        f"{first}/Oedema",
        second,
        f"{second}/Oedema",
        f"{second}/Background",
    }
    user.cell(f"{first}/Oedema", "Smoothness").setValue(2.5)
    assert user.cell(f"{second}/Oedema", "Smoothness").value() == 2.5

    user.select(first)
    user.choose(second)
    assert f"{second}/{first}/Core" in user.rows()
    user.select(second)
    user.choose(first)
    assert "cannot contain itself" in desktop.errors.pop()
    user.select(f"{second}/{first}/Core")
    user.click("Leave group")
    assert "Core" in user.rows()

    content = case.segmentation.GetSegmentation()
    content.GetSegment(id_of(case.segmentation, "Core")).SetName("Necrosis")
    content.RemoveSegment(id_of(case.segmentation, second))
    assert set(user.rows()) == {"Necrosis", "Background", first, f"{first}/Oedema"}


def test_placing_and_clearing_a_star_centre(user, case):
    user.select("Core")
    user.click("Place")
    core = id_of(case.segmentation, "Core")
    center, application = center_of(case.segmentation, core), application_logic()
    assert application.GetSelectionNode().GetActivePlaceNodeID() == center.GetID()
    assert application.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
    assert user.cell("Core", "Star-shaped").currentText() == "Straight"
    user.click("Initialize")
    center.AddControlPoint(78, 48, 30)
    user.settle()
    assert case.voxels("Core", user.live.preview.node)[20, 48, 78]
    user.field("Star centre:").pick(None)
    user.settle()
    assert not case.voxels("Core", user.live.preview.node)[20, 48, 78]


def test_channels_region_and_uncertainty(user, case):
    views = add_node("SliceComposite")
    second = slicer.util.addVolumeFromArray(case.truth.astype(np.uint8), np.diag([1, 1, 1.5, 1]))
    user.field("Extra channels:").setCheckState(second, QtCore.Qt.Checked)
    roi = user.field("Region:").addNode()
    assert (channels_of(case.segmentation), roi_of(case.segmentation)) == ([second], roi)
    placing = application_logic().GetSelectionNode()
    assert (placing.GetActivePlaceNodeID(), placing.GetActivePlaceNodeClassName()) == (roi.GetID(), roi.GetClassName())
    roi.SetCenter(48, 48, 30)
    roi.SetSize(81, 81, 10)
    user.click("Initialize")
    user.click("Show uncertainty")
    user.settle()
    assert np.flatnonzero(case.voxels("Oedema", user.live.preview.node)[:, 30].any(1)).tolist() == list(range(17, 24))
    entropy = slicer.util.arrayFromVolume(slicer.mrmlScene.GetNodeByID(views.GetForegroundVolumeID()))
    assert entropy[17:24].any()
    assert not entropy[:17].any()
    slicer.mrmlScene.RemoveNode(roi)
    user.settle()
    assert user.field("Region:").currentNode() is None
    assert dice(case.voxels("Oedema", user.live.preview.node), case.truth == 2) > 0.95


def test_saving_and_loading_the_model(user, desktop, tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    for dialog in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QtWidgets.QFileDialog, dialog, lambda *_arguments: str(path))
    user.click("Load…")
    assert "Cannot read" in desktop.errors.pop()
    user.cell("Core", "Bias").setValue(0.4)
    user.click("Save…")
    user.editor.setSegmentationNode(None)
    user.click("Load…")
    assert list(user.rows()) == ["Core", "Oedema", "Background"]
    assert user.cell("Core", "Bias").value() == 0.4


def test_the_panel_the_effect_and_the_console_share_one_model(user, desktop, logic, case):
    effect, panel = Workplace(desktop, case), user.module.panel
    effect.choose("Geodesic", effect.cell("Oedema", "Star-shaped"))
    assert User(panel.max_flow.widget).cell("Oedema", "Star-shaped").currentText() == "Geodesic"
    logic.configure(case.segmentation, smoothness=12)
    assert effect.field("Smoothness:").value == User(panel.max_flow.widget).field("Smoothness:").value == 12


def test_closing_the_scene_mid_solve_and_reopening_it(user, desktop, case, tmp_path):
    user.choose("Tumour core and oedema")
    rows, stored = list(user.rows()), Settings.of(case.segmentation)
    user.click("Initialize")
    user.settle()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    user.click("Update")
    slicer.mrmlScene.Clear(0)
    user.settle()
    assert (len(desktop.errors), user.rows(), "Stopped" in user.text()) == (0, {}, False)

    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    (segmentation,) = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert (list(user.rows()), Settings.of(segmentation)) == (rows, stored)
    user.click("Initialize")
    user.click("Apply")
    user.settle()
    assert dice(voxels(segmentation, "Whole tumour", user.editor.sourceVolumeNode()), case.truth < 3) > 0.95


def test_shortcuts_belong_to_the_panel_only_while_it_is_shown(user):
    assert user.editor.has_shortcuts
    user.module.exit()
    assert not user.editor.has_shortcuts


@pytest.mark.usefixtures("desktop")
def test_the_sample_is_listed_in_sample_data():
    views = add_node("SliceComposite")
    SampleDataLogic.sources["VoxelFlowTumour"]["customDownloader"](None)
    assert slicer.mrmlScene.GetNodeByID(views.GetBackgroundVolumeID()).GetName().startswith("VoxelFlowTumour")


def test_the_self_tests_pass(desktop):
    desktop.modules["MaxFlowSeg"].MaxFlowSegTest().runTest()
    assert not desktop.errors


def test_the_tree_follows_a_selection_that_the_editor_does_not_signal(user, case):
    user.select("Core", "Oedema")
    user.editor.node.Modified()
    assert len(user.tree.selectedItems()) == 2
    user.editor.logic.AddEmptySegment("", 0)
    added = case.segmentation.GetSegmentation().GetSegment(user.editor.currentSegmentID())
    assert [item.text(0) for item in user.tree.selectedItems()] == [added.GetName()]
