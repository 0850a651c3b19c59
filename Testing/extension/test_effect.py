"""Whole workflows in the Segment Editor, by clicking."""

import os
import signal

import numpy as np
import pytest
import slicer
from PySide6 import QtCore, QtGui, QtWidgets

from desktop_double.proxy import wrap
from desktop_double.user import User, Workplace
from MaxFlowSegLib.settings import Settings
from support.slicer_scene import add_node, dice, id_of, node_ids, paint, segmentation_of
from support.wheels import offer_wheel
from VoxelFlowSlicer.worker import install


@pytest.fixture
def user(desktop, case):
    return Workplace(desktop, case)


def test_initialize_correct_apply_and_undo(user, desktop, case):
    desktop.wait(lambda: "Computing on the CPU" in user.text())
    assert not user.offers("Apply")
    user.click("Initialize")
    assert user.all(QtWidgets.QProgressBar)
    user.settle()
    assert "press Apply" in user.text()

    stroke = np.roll(case.strokes == 1, 28, axis=2)
    user.editor.setActiveEffectByName("Paint")
    paint(user.editor.logic, "Oedema", stroke)
    user.settle()
    assert case.voxels("Oedema", user.live.preview.node)[stroke].all()
    painted = case.contents()

    user.editor.setActiveEffectByName("Max-flow")
    user.click("Show 3D")
    assert user.live.preview.node.GetSegmentation().ContainsRepresentation("Closed surface")
    user.all(QtWidgets.QSlider)[0].setValue(15)
    assert user.live.preview.node.GetDisplayNode().GetOpacity() == pytest.approx(0.3)
    user.click("Apply")
    assert dice(case.voxels("Oedema"), case.truth == 2) > 0.9
    assert case.segmentation.GetSegmentation().ContainsRepresentation("Closed surface")
    assert user.offers("Initialize")
    assert not slicer.util.getNodes("*preview")
    user.editor.undo()
    assert case.contents() == painted
    assert not desktop.errors


def test_the_interface_answers_and_cancels_while_the_worker_is_stuck(user, desktop, case):
    desktop.wait(lambda: "Computing on" in user.text())
    before = node_ids(), case.contents()
    os.kill(user.live.worker.pid, signal.SIGSTOP)
    try:
        user.click("Initialize")
        ticks = iter(range(20))
        desktop.wait(lambda: next(ticks, None) is None)
        user.click("Cancel")
        assert user.offers("Initialize")
    finally:
        os.kill(user.live.worker.pid, signal.SIGCONT)
    assert (node_ids(), case.contents()) == before


def test_smoothness_and_star_shape_update_the_preview(user, case):
    user.click("Initialize")
    user.settle()
    first = case.voxels("Core", user.live.preview.node)
    user.field("Smoothness:").value = 0
    user.choose("Straight", user.cell("Core", "Star-shaped"))
    user.settle()
    stored = Settings.of(case.segmentation)
    assert (stored.options["smoothness"], stored.row(id_of(case.segmentation, "Core")).star) == (0, "straight")
    assert (case.voxels("Core", user.live.preview.node) != first).any()


def test_refining_another_segmentation(user, case):
    rough = np.roll(case.truth == 1, 2, axis=1)
    user.click("Initialize")
    other = segmentation_of(case.volume, Core=rough)
    user.editor.setSegmentationNode(other)
    user.editor.setActiveEffectByName("Max-flow")
    user.editor.setSourceVolumeNode(case.volume)
    user.settle()
    assert list(user.rows()) == ["Core"]
    for text in ("Refine existing segments", "Initialize", "Apply"):
        user.click(text)
    user.settle()
    assert dice(case.voxels("Core", other), case.truth == 1) > dice(rough, case.truth == 1) + 0.05
    assert np.array_equal(case.voxels("Core"), case.strokes == 1)


def test_going_to_the_most_uncertain_slice(user, logic, case):
    view = add_node("Slice")
    view.SetOrientationToAxial()
    expected = logic.go_to_uncertain_slice(*case.nodes)
    view.SetSliceOffset(-50)
    user.click("Initialize")
    user.click("Next uncertain slice")
    user.settle()
    assert view.GetSliceOffset() == pytest.approx(expected[2])


def test_the_status_bar_says_why_a_preview_vanished_while_erasing(user, desktop, case):
    user.click("Initialize")
    user.settle()
    user.editor.setActiveEffectByName("Erase")
    for name in ("Core", "Oedema", "Background"):
        paint(user.editor.logic, name, case.truth > 0, erase=True)
    desktop.wait(lambda: "Paint strokes" in User(desktop.window).text())


def test_names_are_shown_as_text(user, case):
    name = "<b>Bone</b> & {marrow}"
    case.segmentation.GetSegmentation().AddEmptySegment("", name)
    user.click("Initialize")
    user.settle()
    (status,) = (label for label in user.all(QtWidgets.QLabel) if "marrow" in label.text())
    assert name in QtGui.QTextDocumentFragment.fromHtml(status.text()).toPlainText()
    assert status.textFormat() == QtCore.Qt.RichText
    assert name in user.rows()


def test_with_no_strokes_or_no_volume_one_message_says_what_to_do(user, desktop, case):
    user.editor.setSegmentationNode(segmentation_of(case.volume, Empty=case.truth == 0))
    user.editor.setActiveEffectByName("Max-flow")
    for volume in (case.volume, None):
        user.editor.setSourceVolumeNode(volume)
        user.click("Initialize")
    assert [error.split()[:2] for error in desktop.errors] == [["Paint", "strokes"], ["Choose", "a"]]
    assert user.offers("Initialize")


def test_first_use_declining_cancelling_installing_and_the_gpu_offer(wheels, desktop, case, monkeypatch):
    monkeypatch.setattr(install, "has_nvidia_driver", lambda: True)
    offer_wheel(wheels, "solver_parts")
    user = Workplace(desktop, case)
    assert "ask to download" in user.text()
    assert not desktop.questions

    desktop.answer = False
    user.click("Initialize")
    assert "Nothing was installed" in user.text()
    assert "MB" in desktop.questions[0]
    desktop.answer = True
    user.click("Initialize")
    assert "Installing" in user.text()
    user.click("Cancel")
    assert [path.name for path in install.home().iterdir()] == ["install.log"]

    user.click("Initialize")
    user.settle()
    assert (user.live.current, len(desktop.questions), len(desktop.errors)) == (True, 3, 0)
    user.click("Install GPU support")
    desktop.wait(lambda: desktop.errors)
    assert "Installing failed" in desktop.errors[0]
    offer_wheel(wheels, "cupy", "raise ImportError('no card')")
    user.click("Install GPU support")
    desktop.wait(lambda: "no card" in user.text())
    assert not user.offers("Install GPU support")


def test_the_console_uses_an_editors_undo(user, logic, case):
    before = case.contents()
    logic.segment(*case.nodes, editor=wrap(user.editor))
    assert case.contents() != before
    user.editor.undo()
    assert case.contents() == before


def test_the_options_follow_a_segmentation_chosen_by_a_script_or_a_scene_file(user, case):
    other = segmentation_of(case.volume, Liver=case.truth == 1)
    user.editor.node.SetAndObserveSegmentationNode(other)
    user.field("Smoothness:").value = 3
    assert list(user.rows()) == ["Liver"]
    assert (Settings.of(other).options, Settings.of(case.segmentation).options) == ({"smoothness": 3}, {})


def test_without_auto_update_an_outdated_preview_says_so(user, desktop, case):
    for text in ("Auto-update", "Initialize"):
        user.click(text)
    user.settle()
    assert "out of date" not in user.text()
    paint(user.editor.logic, "Oedema", np.roll(case.strokes == 1, 28, axis=2))
    desktop.wait(lambda: "out of date" in user.text(), seconds=5)
    user.click("Update")
    user.settle()
    assert "out of date" not in user.text()
