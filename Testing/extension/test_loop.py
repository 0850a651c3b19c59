"""The user's loop of painting, previewing and applying, where the desktop application once let it down."""

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicer
from PySide6 import QtCore, QtWidgets

from desktop_double.proxy import native
from desktop_double.user import User, Workplace
from support.slicer_scene import add_node, dice, follow, id_of, node_ids, paint
from VoxelFlowSlicer.scene.nodes import singleton

STROKE = np.zeros((40, 96, 96), bool)
STROKE[19:22, 46:50, 85:89] = True  # in the background


@pytest.fixture
def user(desktop, case):
    return Workplace(desktop, case)


@pytest.fixture
def started(live, editor):
    live.initialize(editor.GetSegmentEditorNode())
    follow(live)
    return live


def opened(desktop, name):
    module = desktop.widget(name)
    module.enter()
    return module.panel, User(module.panel.widget)


def test_the_views_are_told_after_the_preview_has_its_new_voxels(started, case, editor):
    node, told = started.preview.node, []
    node.AddObserver(
        node.DisplayModifiedEvent, lambda *_: told.append(node.GetSegmentation().GetLayerDataObject(0).GetMTime())
    )
    paint(editor, "Core", STROKE)
    follow(started)
    assert told[-1] == node.GetSegmentation().GetLayerDataObject(0).GetMTime()


def test_the_preview_is_in_no_selector_and_follows_what_is_hidden(started, case):
    node, display, core = started.preview.node, case.segmentation.GetDisplayNode(), id_of(case.segmentation, "Core")
    assert node.GetHideFromEditors()
    display.SetSegmentVisibility(core, False)
    display.SetVisibility(False)
    started.poll()
    assert not node.GetDisplayNode().GetSegmentVisibility(core)
    assert not node.GetDisplayVisibility()


@pytest.mark.parametrize("cause", ["deleted", "grow from seeds"])
def test_the_preview_ends_when_it_is_deleted_or_slicer_starts_its_own(started, editor, errors, cause):
    if cause == "deleted":
        slicer.mrmlScene.RemoveNode(started.preview.node)
    else:
        editor.GetSegmentEditorNode().SetNodeReferenceID("SegmentationResultPreview", add_node("Segmentation").GetID())
    started.poll()
    assert (started.active, errors) == (False, [])


def test_faded_inputs_come_back_after_cancel_and_in_a_scene_saved_meanwhile(desktop, started, case, tmp_path):
    started.preview.balance = 0.9
    started.poll()
    assert case.segmentation.GetDisplayNode().GetOpacity() == pytest.approx(0.2)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    started.cancel()
    assert case.segmentation.GetDisplayNode().GetOpacity() == 1
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode")[0].GetDisplayNode().GetOpacity() == 1


@pytest.mark.parametrize("name", ["Background", " background", "Rest"])
def test_a_hidden_background_takes_part_if_it_is_named_or_chosen(logic, case, name):
    content, background = case.segmentation.GetSegmentation(), id_of(case.segmentation, "Background")
    content.GetSegment(background).SetName(name)
    case.segmentation.GetDisplayNode().SetSegmentVisibility(background, False)
    logic.segment(*case.nodes, **{"background": name} if name == "Rest" else {})
    assert dice(case.voxels(name), case.truth == 3) > 0.8
    assert dice(case.voxels("Oedema"), case.truth == 2) > 0.9


def test_any_other_hidden_segment_is_named_and_joins_once_shown(live, case, editor):
    display, oedema = case.segmentation.GetDisplayNode(), id_of(case.segmentation, "Oedema")
    display.SetSegmentVisibility(oedema, False)
    live.initialize(editor.GetSegmentEditorNode())
    follow(live)
    assert "Hidden, so left out: Oedema" in live.message
    display.SetSegmentVisibility(oedema, True)
    live.initialize(editor.GetSegmentEditorNode())
    follow(live)
    assert dice(case.voxels("Oedema", live.preview.node), case.truth == 2) > 0.9


def test_the_background_is_chosen_and_marked_in_the_list(user, desktop, case):
    def marked():
        items = user.editor.segments.items
        cells = map(items.item, range(items.rowCount()))
        return [cell.text() for cell in cells if cell.data(QtCore.Qt.DecorationRole) is not None]

    desktop.wait(lambda: marked() == ["Background"])
    user.choose("Oedema", user.field("Background:"))
    desktop.wait(lambda: marked() == ["Oedema"])
    user.click("Initialize")
    user.settle()
    assert user.live.edit.background == id_of(case.segmentation, "Oedema")


def test_redo_hides_the_background_again(started, case, editor):
    started.apply(editor.SaveStateForUndo)
    display, background = case.segmentation.GetDisplayNode(), id_of(case.segmentation, "Background")
    for step, is_shown in [(editor.Undo, 1), (editor.Redo, 0), (editor.Undo, 1)]:
        step()
        assert display.GetSegmentVisibility(background) == is_shown


def test_the_status_bar_applies_while_painting_and_goes_back_to_the_strokes(user, desktop, case):
    bar = User(desktop.window)
    user.editor.setActiveEffectByName("Paint")
    desktop.wait(lambda: bar.offers("Initialize"))
    bar.click("Initialize")
    user.settle()
    assert not bar.all(QtWidgets.QProgressBar)
    bar.click("Apply")
    assert dice(case.voxels("Core"), case.truth == 1) > 0.9
    paint(user.editor.logic, "Oedema", STROKE)
    bar.click("Back to strokes")
    user.settle()
    assert np.array_equal(case.voxels("Core"), case.strokes == 1)
    assert np.array_equal(case.voxels("Oedema"), (case.strokes == 2) | STROKE)
    assert np.array_equal(case.voxels("Background"), (case.strokes == 3) & ~STROKE)
    assert user.live.current


def test_an_undone_apply_offers_no_way_back_that_would_take_new_strokes_out(user, desktop):
    user.click("Initialize")
    user.settle()
    user.click("Apply")
    user.editor.undo()
    desktop.wait(lambda: not user.offers("Back to strokes"), 5)
    assert "Applied" not in user.text()
    user.editor.redo()
    desktop.wait(lambda: user.offers("Back to strokes"), 5)
    assert "Applied" in user.text()


def test_refining_draws_new_outlines_unlike_the_old(user, case):
    for text in ("Refine existing segments", "Initialize"):
        user.click(text)
    user.settle()
    core, node = id_of(case.segmentation, "Core"), user.live.preview.node
    colours = [each.GetSegmentation().GetSegment(core).GetColor() for each in (node, case.segmentation)]
    assert abs(np.subtract(*colours)).max() > 0.5
    assert node.GetDisplayNode().GetOpacity2DFill() == 0


def test_the_uncertainty_follows_strokes_and_goes_with_the_preview(user, case):
    layers, before = singleton("vtkMRMLSliceCompositeNode", "Red"), node_ids()

    def overlay():
        user.settle()
        return slicer.util.arrayFromVolume(slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID())).copy()

    for text in ("Initialize", "Show uncertainty"):
        user.click(text)
    first = overlay()
    paint(user.editor.logic, "Core", STROKE)
    assert not np.array_equal(overlay(), first)
    user.click("Apply")
    assert (layers.GetForegroundVolumeID(), node_ids()) == (None, before)


def test_a_note_about_a_place_takes_the_views_there(user, case):
    view = add_node("Slice")
    view.SetOrientationToAxial()
    paint(
        user.editor.logic,
        "Core",
        np.arange(STROKE.size).reshape(STROKE.shape) == np.ravel_multi_index((3, 5, 5), STROKE.shape),
    )
    user.click("Initialize")
    user.settle()
    (status,) = (label for label in user.all(QtWidgets.QLabel) if "slipped" in label.text())
    status.linkActivated.emit("0")
    assert view.GetSliceOffset() == pytest.approx(4.5)


@pytest.mark.parametrize("name", ["MaxFlowSeg", "SliceInterp", "PhaseFilter"])
def test_every_panel_has_its_sample_and_page_and_leaves_the_keys_to_slicer(desktop, name):
    from VoxelFlowSlicer.ui import manual

    panel, user = opened(desktop, name)
    user.click("Load sample")
    assert (manual.folder() / panel.manual_page).is_file()
    for kind in (QtWidgets.QAbstractSpinBox, QtWidgets.QComboBox):
        assert all(box.focusPolicy() != QtCore.Qt.WheelFocus for box in user.root.findChildren(kind))
    assert all(button.focusPolicy() == QtCore.Qt.TabFocus for button in user.root.findChildren(QtWidgets.QPushButton))
    first = min(user.all(QtWidgets.QComboBox), key=lambda box: box.mapTo(user.root, QtCore.QPoint()).y())
    assert user.button("Apply").mapTo(user.root, QtCore.QPoint()).y() < first.mapTo(user.root, QtCore.QPoint()).y()
    for text in ("Initialize", "Apply")[name != "MaxFlowSeg" :]:
        user.click(text)
    desktop.wait(lambda: not panel.controls.active)
    assert not desktop.errors


def test_the_panel_follows_the_screen_and_makes_the_segmentation_it_needs(desktop, logic, case):
    panel, _user = opened(desktop, "MaxFlowSeg")
    editor = native(panel.editor.widget)
    assert editor.segmentationNode() is case.segmentation
    second = logic.load_sample()[1]
    desktop.wait(lambda: editor.segmentationNode() is second)
    assert not case.segmentation.GetDisplayVisibility()
    bare = slicer.util.addVolumeFromArray(np.zeros((5, 6, 7), np.int16))
    slicer.util.setSliceViewerLayers(background=bare)
    desktop.wait(lambda: editor.sourceVolumeNode() is bare)
    assert [id_of(editor.segmentationNode(), name) != "" for name in ("Structure", "Background")] == [True, True]


def test_the_panels_preview_rests_while_the_panel_is_away(desktop, case):
    panel, user = opened(desktop, "MaxFlowSeg")
    user.click("Initialize")
    panel.exit()
    assert (panel.controls.active, panel.max_flow.edited[0].node) == (False, None)
    panel.enter()
    desktop.wait(lambda: panel.controls.live.current)


def test_a_panel_that_is_reloaded_on_screen_is_entered(desktop, monkeypatch):
    monkeypatch.setattr("desktop_double.application.qSlicerScriptedLoadableModuleWidget.isEntered", True)
    assert native(desktop.widget("MaxFlowSeg").panel.editor.widget).has_shortcuts


def test_a_saved_model_gets_its_ending(desktop, case, tmp_path, monkeypatch):
    monkeypatch.setattr(QtWidgets.QFileDialog, "getSaveFileName", lambda *_: str(tmp_path / "liver"))
    opened(desktop, "MaxFlowSeg")[1].click("Save…")
    assert [path.name for path in tmp_path.iterdir()] == ["liver.json"]


def test_atlases_come_from_a_folder_or_are_all_checked(desktop, case, tmp_path, monkeypatch):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        for file in ("image", "labels"):
            sitk.WriteImage(sitk.GetImageFromArray(case.truth.astype(np.uint8)), tmp_path / name / f"{file}.nrrd")
    monkeypatch.setattr(QtWidgets.QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    panel, user = opened(desktop, "MaxFlowSeg")
    native(panel.tabs).setCurrentIndex(1)
    assert not native(panel.editor.widget).isVisible()
    for text in ("Load folder…", "Check all"):
        user.click(text)
        assert [node.GetName() for node in panel.atlases.form.cases()] == ["a labels", "b labels"]
        panel.atlases.form.refer("atlas")


def test_phase_lists_its_inputs_once_and_takes_the_suggested_period(desktop, phases):
    phase, magnitude = phases.load_sample()
    panel, user = opened(desktop, "PhaseFilter")
    assert (user.field("Phase:").currentNode(), user.field("Magnitude:").currentNode()) == (phase, magnitude)
    assert len(user.field("Phase:").sortFilterProxyModel().hiddenNodeIDs) == 2
    user.field("Phase:").pick(slicer.util.addVolumeFromArray(np.arange(-250.0, 251).reshape(1, 3, 167)))
    user.click("Use a period of 500")
    assert panel.form.scan().encoding().period == 500
