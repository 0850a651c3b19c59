"""Whole workflows in the PhaseFilter panel, by clicking."""

import os
import signal

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicer
from PySide6 import QtTest, QtWidgets

import voxelflow
from desktop_double.application import SampleDataLogic
from desktop_double.user import User
from PhaseFilterLib import sample
from support import slicer_scene as scene
from support.wheels import offer_wheel
from VoxelFlowSlicer.scene.grid import Grid
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.scene.sequences import browser_of, shown

SIGNAL = sample.signal()[:, 4:9, 40:88, 32:96].astype(np.complex64)
array = slicer.util.arrayFromVolume


class PhaseUser(User):
    def __init__(self, desktop):
        self.desktop, self.module = desktop, desktop.widget("PhaseFilter")
        self.module.enter()
        self.panel, self.worker = self.module.panel, self.module.logic.worker
        super().__init__(self.panel.widget)
        self.view, self.layers = (singleton(f"vtkMRMLSlice{kind}Node", "Red") for kind in ("", "Composite"))
        self.view.SetOrientationToAxial()

    def run(self, text):
        self.click(text)
        self.desktop.wait(lambda: not self.panel.controls.active)
        return self.panel.result

    def type(self, label, text):
        self.field(label).selectAll()
        QtTest.QTest.keyClicks(self.field(label), text or "\b")

    def pick(self, values=SIGNAL[2], matrix=None):
        matrix = np.diag([*sample.SPACING[::-1], 1]) if matrix is None else matrix
        nodes = [slicer.util.addVolumeFromArray(part(values), matrix, "<b>scan") for part in (np.angle, np.abs)]
        for label, node in zip(("Phase:", "Magnitude:"), nodes, strict=True):
            self.field(label).pick(node)
        return nodes

    def previewed(self):
        preview = self.panel.preview
        preview.poll()
        self.desktop.wait(lambda: not preview.busy and preview.message in self.text())
        return preview.node and array(preview.node).copy()


@pytest.fixture
def user(desktop):
    return PhaseUser(desktop)


def test_load_correct_and_apply(user, desktop, tmp_path, monkeypatch):
    def load(button, **files):
        paths = [str(tmp_path / f"{name}.nii") for name in files]
        for path, values in zip(paths, files.values(), strict=True):
            sitk.WriteImage(sitk.GetImageFromArray(values, isVector=False), path)
        monkeypatch.setattr(QtWidgets.QFileDialog, "getOpenFileNames", lambda *_arguments: paths)
        user.run(button)

    before = scene.node_ids()
    load("Phase…")
    assert scene.node_ids() == before
    load("Phase…", sloped=np.angle(SIGNAL) * 0.0012)
    load("Magnitude…", m2=abs(SIGNAL[1]), m1=abs(SIGNAL[0]), m3=abs(SIGNAL[2]))
    assert (array(shown(user.field("Magnitude:").currentNode())) == abs(SIGNAL[0])).all()
    phase = user.field("Phase:").currentNode()
    assert (user.layers.GetBackgroundVolumeID(), desktop.browsers) == (shown(phase).GetID(), [browser_of(phase)])
    assert "fits no known encoding" in user.text()
    assert (user.run("Apply"), "option period" in desktop.errors.pop()) == (None, True)
    user.choose("Degrees")
    assert "a period of 360; 3 volumes, no echo times" in user.text()
    user.type("Period:", "0.0075 4")
    assert "give one number" in user.text()
    user.type("Period:", "0.00753982")
    user.type("Echo times:", "7, 14 21")
    assert "3 echoes at 7, 14, 21 ms" in user.text()
    user.field("Scale:").setValue(6)
    result = user.run("Apply")
    expected = voxelflow.filter_phase(SIGNAL, spacing=(1, 1, 1), echo_times=sample.ECHO_TIMES, scale=6, device="cpu")
    assert abs(array(result.frequency) - expected.frequency).mean() < 0.01
    assert (user.layers.GetBackgroundVolumeID(), desktop.browsers[-1]) == (result.swi.GetID(), browser_of(result.local))
    assert "Filtered at a scale of 6 mm" in user.text()

    load("Phase…", both=SIGNAL)
    assert user.field("Magnitude:").currentNode().GetName() == "both magnitude"
    assert "radians, -pi to pi; 3 volumes, no echo times" in user.text()  # nothing typed for the last scan is left
    complex_scan = user.field("Phase:").currentNode()
    user.field("Phase:").pick(phase)
    assert user.field("Magnitude:").currentNode() is None  # it came with the other scan
    user.field("Phase:").pick(complex_scan)
    user.click("Keep the phases of each echo and coil")
    result = user.run("Apply")
    assert (result.local, result.background, array(result.swi).any(), desktop.errors) == (None, None, True, [])


@pytest.mark.parametrize("axis", [0, 2])
def test_the_preview_follows_an_oblique_scan_and_leaves_nothing(user, desktop, axis):
    values, spacing = np.moveaxis(SIGNAL[2], 0, axis), np.roll(sample.SPACING, axis)
    pose = scene.pose((15, 10 - 45 * axis, 5), (200, 0, 0), spacing[::-1])
    phase, magnitude = user.pick(values, pose)
    user.layers.SetForegroundVolumeID(magnitude.GetID())
    user.layers.SetForegroundOpacity(0.25)
    before, view = scene.node_ids(), user.view
    user.click("Preview this slice")
    for index in (2, 3):
        point = Grid(phase).to_world(np.eye(3)[axis] * index)
        if index == 3:
            view.JumpSliceByOffsetting(*point)
        alone = voxelflow.filter_phase(values.take([index], axis), spacing=spacing, device="cpu")
        assert abs(user.previewed() - alone.local).mean() < 1e-3
        assert f"slice {index + 1} of 5" in user.text()
        assert Grid(user.panel.preview.node).to_world(np.zeros(3)) == pytest.approx(point)
    normal = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2]
    assert abs(normal @ pose[:3, 2 - axis]) == pytest.approx(1.5)
    assert user.layers.GetForegroundVolumeID() == user.panel.preview.node.GetID()
    user.click("Flip the sign")
    assert abs(user.previewed() + alone.local).mean() < 0.01
    user.click("Flip the sign")
    user.choose("SWI")
    assert abs(user.previewed() - alone.swi).mean() < 1
    view.SetSliceOffset(view.GetSliceOffset() + 100)
    assert (user.previewed(), "outside the scan" in user.text()) == (None, True)
    view.JumpSliceByOffsetting(*point)
    assert user.previewed() is not None
    user.module.exit()
    assert (user.layers.GetForegroundVolumeID(), user.layers.GetForegroundOpacity()) == (magnitude.GetID(), 0.25)
    assert (scene.node_ids(), desktop.errors) == (before, [])


def test_the_preview_takes_the_encoding_from_the_whole_scan_and_outlives_mistakes(user, desktop):
    user.click("Preview this slice")
    assert ("Choose the phase" in desktop.errors.pop(), user.button("Preview this slice").isChecked()) == (True, False)
    values = SIGNAL[2].copy()
    values[0] = 100 * np.exp(0.5j * (np.arange(64) == 30))  # never wraps
    phase = user.pick(values)[0]
    slicer.util.updateVolumeFromArray(phase, np.degrees(array(phase)) + 0.5)
    user.view.JumpSliceByCentering(5, 5, 0)
    user.click("Preview this slice")
    assert user.previewed()[0, :, 30].mean() == pytest.approx(0.5, abs=0.05)
    user.type("Echo times:", "x")
    assert (user.previewed(), "give milliseconds" in user.panel.preview.message) == (None, True)
    user.type("Echo times:", "")
    assert user.previewed() is not None
    slicer.mrmlScene.RemoveNode(phase)
    assert (user.previewed(), desktop.errors) == (None, [])


def test_the_interface_answers_and_cancels_while_the_worker_is_stuck(user, desktop):
    user.pick()
    desktop.wait(lambda: not user.worker.busy)
    before = scene.node_ids()
    os.kill(user.worker.pid, signal.SIGSTOP)
    try:
        user.click("Preview this slice")
        user.click("Apply")
        assert user.all(QtWidgets.QProgressBar)
        assert (user.offers("Apply"), user.offers("Phase…")) == (False, False)
        user.click("Cancel")
    finally:
        os.kill(user.worker.pid, signal.SIGCONT)
    user.worker.wait(user.worker.submit("phase.warm", {}))
    assert (scene.node_ids(), desktop.errors) == (before, [])


def test_closing_the_scene_during_a_run_stops_it_without_a_word(user, desktop):
    user.pick()
    user.click("Apply")
    slicer.mrmlScene.Clear(0)
    desktop.wait(lambda: not user.panel.controls.active)
    assert not desktop.errors
    user.pick()
    assert user.run("Apply").swi.GetName().startswith("<b>scan SWI")


def test_the_settings_go_with_the_scene_and_the_preview_does_not(user, desktop, tmp_path):
    user.pick()
    user.type("Echo times:", "21")
    user.choose("Radians")
    user.choose("homodyne")
    user.click("Preview this slice")
    assert user.previewed() is not None
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert (user.field("Echo times:").text(), user.button("Preview this slice").isChecked()) == ("", False)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert "a period of 6.28319; one echo at 21 ms" in user.text()
    assert [user.field(label).currentText() for label in ("Encoding:", "Method:")] == ["Radians", "homodyne"]
    assert (len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")), desktop.errors) == (2, [])


@pytest.mark.usefixtures("user")
def test_the_sample_is_listed_and_the_self_tests_pass(desktop):
    SampleDataLogic.sources["VoxelFlowPhase"]["customDownloader"](None)
    assert slicer.util.getNodes("VoxelFlowPhase*")
    desktop.modules["PhaseFilter"].PhaseFilterTest().runTest()
    assert not desktop.errors


def test_a_first_preview_asks_once_before_installing(wheels, desktop):
    offer_wheel(wheels, "solver_parts")
    user = PhaseUser(desktop)
    user.pick()
    for answer in (False, True):
        desktop.answer = answer
        user.click("Preview this slice")
        assert (user.previewed() is not None) == desktop.answer
    assert (len(desktop.questions), len(desktop.errors)) == (2, 0)
