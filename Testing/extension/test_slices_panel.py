"""Whole workflows in the SliceInterp panel and its effect, by clicking."""

import os
import signal
from dataclasses import dataclass

import numpy as np
import pytest
import slicer
from PySide6 import QtTest, QtWidgets

from desktop_double.application import SampleDataLogic
from desktop_double.user import User, Workplace
from SliceInterpLib.settings import FillSettings
from support.slicer_scene import add_node, application_logic, dice, id_of, node_ids
from support.wheels import offer_wheel
from voxelflow.options import Options, option
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.settings import StoredSettings


class PanelUser(User):
    def __init__(self, desktop, volume):
        application_logic().GetSelectionNode().SetActiveVolumeID(volume.GetID())
        self.desktop, self.module = desktop, desktop.widget("SliceInterp")
        self.module.enter()
        self.panel, self.worker = self.module.panel, self.module.logic.worker
        super().__init__(self.panel.widget)

    def run(self, text):
        self.click(text)
        self.settle()
        return self.panel.result

    def settle(self):
        self.desktop.wait(lambda: not self.panel.controls.active)


@pytest.fixture
def user(desktop, thick):
    return PanelUser(desktop, thick.volume)


def test_check_then_apply(user, desktop, thick):
    assert user.field("Volume:").currentNode() is thick.volume
    assert "19 slices along K, 4 mm apart; pixels of 1 by 1 mm" in user.text()
    assert not user.offers("Before and after")
    before = node_ids()
    user.run("Check on this scan")
    assert (str(user.module.logic.check(thick.volume)) in user.text(), node_ids()) == (True, before)

    views = singleton("vtkMRMLSliceCompositeNode", "Red")
    user.field("Segmentation:").pick(thick.segmentation)
    user.field("Target spacing:").setValue(2)
    user.choose("linear")
    result = user.run("Apply")
    thin, scan = (slicer.util.arrayFromVolume(node) for node in (result.volume, thick.volume))
    assert thin[1::2] == pytest.approx((scan[1:] + scan[:-1]) / 2, abs=0.5)
    assert "18 are estimates" in user.text()
    assert "Computing on the CPU" in user.text()
    assert views.GetBackgroundVolumeID() == result.volume.GetID()
    assert [node.GetDisplayVisibility() for node in (thick.segmentation, result.segmentation)] == [0, 1]
    user.field("Parts per gap:").setValue(8)
    again = user.run("Apply").volume
    assert (again.GetName() != result.volume.GetName(), again.GetSpacing()) == (True, (1, 1, 0.5))
    assert not desktop.errors


def views_state():
    """The layout, then for the left and the right view its plane, its layers and the segmentations that it shows."""
    state = [singleton("vtkMRMLLayoutNode", "vtkMRMLLayoutNode").GetViewArrangement()]
    displays = [node.GetDisplayNode() for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")]
    for name in ("Red", "Yellow"):
        view, layers = singleton("vtkMRMLSliceNode", name), singleton("vtkMRMLSliceCompositeNode", name)
        volume = slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID()).GetName()
        shown = [display.GetVisibility(view.GetID()) for display in displays]
        state.append((view.GetOrientation(), view.GetSliceOffset(), volume, layers.GetLinkedControl(), shown))
    return state


@pytest.fixture
def result(user, thick):
    layout = singleton("vtkMRMLLayoutNode", "vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutFourUpView)
    for name, orientation in {"Red": "Axial", "Yellow": "Sagittal"}.items():
        singleton("vtkMRMLSliceCompositeNode", name)
        singleton("vtkMRMLSliceNode", name).SetOrientation(orientation)
        singleton("vtkMRMLSliceNode", name).SetSliceOffset(12)
    user.field("Segmentation:").pick(thick.segmentation)
    return user.run("Apply")


@pytest.mark.parametrize("added", [False, True], ids=["opened", "added to another"])
def test_a_scene_saved_during_before_and_after_reopens_with_the_users_views(user, desktop, result, tmp_path, added):
    before = views_state()
    user.click("Before and after")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    desktop.widgets.pop("SliceInterp").cleanup()  # the module need not be open
    slicer.mrmlScene.Clear(0)
    for _ in range(3 * added):
        add_node("ScalarVolume")
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), not added)
    assert views_state() == before


def test_before_and_after_cuts_across_the_slices_and_puts_the_views_back(user, desktop, thick, result):
    before = views_state()
    for leave in (lambda: user.click("Before and after"), user.module.exit):
        user.click("Before and after")
        assert views_state() == [
            slicer.vtkMRMLLayoutNode.SlicerLayoutSideBySideView,
            ("Coronal", 47.5, thick.volume.GetName(), 1, [True, False]),
            ("Coronal", 47.5, result.volume.GetName(), 1, [False, True]),
        ]
        assert min(singleton("vtkMRMLSliceNode", "Red").GetFieldOfView()[:2]) == 96
        leave()
        assert views_state() == before
    slicer.mrmlScene.RemoveNode(result.volume)
    user.click("Before and after")
    assert "was deleted" in desktop.errors.pop()
    assert not user.offers("Before and after")


def test_the_interface_answers_and_cancels_while_the_worker_is_stuck(user, desktop):
    desktop.wait(lambda: not user.worker.busy)
    before = node_ids()
    os.kill(user.worker.pid, signal.SIGSTOP)
    try:
        user.click("Apply")
        assert user.all(QtWidgets.QProgressBar)
        assert not user.offers("Apply")
        user.click("Cancel")
    finally:
        os.kill(user.worker.pid, signal.SIGCONT)
    user.run("Check on this scan")
    assert (node_ids(), desktop.errors) == (before, [])


@pytest.mark.parametrize(
    ("accident", "message"),
    [
        (lambda user, thick: os.kill(user.worker.pid, signal.SIGKILL), "ended unexpectedly"),
        (lambda user, thick: slicer.mrmlScene.RemoveNode(thick.volume), "was deleted"),
        (lambda user, thick: slicer.mrmlScene.Clear(0), ""),
    ],
    ids=["worker killed", "volume deleted", "scene closed"],
)
def test_an_accident_gives_one_message_and_the_next_try_works(user, desktop, slices, thick, accident, message):
    desktop.wait(lambda: not user.worker.busy)
    os.kill(pid := user.worker.pid, signal.SIGSTOP)  # or the job might end before the accident
    user.click("Apply")
    accident(user, thick)
    os.kill(pid, signal.SIGCONT)
    user.settle()
    assert [message in error for error in desktop.errors] == [True] * bool(message)
    assert not slicer.util.getNodes("*interpolated*")
    user.field("Volume:").pick(slices.load_sample()[0])
    assert user.run("Apply").volume.GetSpacing() == (1, 1, 1)


def test_the_settings_go_with_the_scene(user, desktop, thick, tmp_path):
    user.field("Target spacing:").selectAll()
    QtTest.QTest.keyClicks(user.field("Target spacing:"), "0.5")
    user.choose("J")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert (user.field("Target spacing:").text(), user.field("Volume:").currentNode()) == ("Same as the pixels", None)
    user.click("Apply")
    assert "Choose a volume" in desktop.errors.pop()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert "96 slices along J" in user.text()
    assert user.run("Apply").volume.GetSpacing() == (1, 0.5, 4)


def test_first_use_asks_before_installing(wheels, desktop, thick):
    offer_wheel(wheels, "solver_parts")
    user = PanelUser(desktop, thick.volume)
    assert "ask to download" in user.text()
    desktop.answer = False
    assert user.run("Apply") is None
    desktop.answer = True
    assert user.run("Apply").volume.GetSpacing() == (1, 1, 1)
    assert (len(desktop.questions), len(desktop.errors)) == (2, 0)


def test_the_effect_fills_one_segment_or_all_as_one_undo_step(desktop, thick):
    user, before = Workplace(desktop, thick, "Interpolate slices"), thick.contents()
    user.editor.setCurrentSegmentID(id_of(thick.segmentation, "Vessel"))
    user.click("Initialize")
    user.settle()
    assert "Filled, as estimates: Vessel." in user.text()
    user.choose("All visible segments")
    user.field("Smoothness:").value = 2
    user.click("Show 3D")
    user.click("Apply")
    user.settle()
    assert FillSettings.of(thick.segmentation) == FillSettings({"smoothness": 2}, None, True)
    assert min(dice(thick.voxels("Organ"), thick.truth == 1), dice(thick.voxels("Vessel"), thick.truth == 2)) > 0.93
    user.editor.undo()
    assert (thick.contents(), desktop.errors) == (before, [])


@pytest.mark.usefixtures("desktop")
def test_each_kind_of_option_gets_its_control():
    from VoxelFlowSlicer.ui.form import SettingsForm

    @dataclass(frozen=True, kw_only=True)
    class Declared(Options):
        flip: bool = option(False, "Flip it.")
        count: int = option(3, "How many.", minimum=1, maximum=9)

    class Stored(StoredSettings):
        ATTRIBUTE, OPTIONS, TOOL = "Test", Declared, "test"

    form, node = SettingsForm(Stored), add_node("ScriptedModule")
    form.add_option("flip", "Flip")
    form.add_option("count", "Count:")
    form.follow(node)
    user = User(form.widget)
    user.root.show()
    assert (user.button("Flip").toolTip(), user.field("Count:").value()) == ("Flip it.", 3)
    user.click("Flip")
    user.field("Count:").setValue(50)
    assert Stored.of(node).all_options() == {"flip": True, "count": 9}
    Stored({"count": np.int64(2)}).store(node)
    assert (user.button("Flip").isChecked(), user.field("Count:").value()) == (False, 2)


def test_the_sample_is_listed_and_the_self_tests_pass(desktop):
    SampleDataLogic.sources["VoxelFlowThickSlices"]["customDownloader"](None)
    assert slicer.util.getNodes("VoxelFlowThickSlices*")
    desktop.modules["SliceInterp"].SliceInterpTest().runTest()
    assert not desktop.errors
