"""Each tool's main workflow in the real application. Points are in the world, on the generated samples."""

import tempfile
from pathlib import Path

import numpy as np
import qt
import slicer

from hands import (
    VIEWS,
    background,
    button,
    choose,
    click,
    editor,
    is_gray,
    is_on_screen,
    is_red,
    is_yellow,
    load_sample,
    offers,
    open_module,
    paint,
    panel,
    picture,
    press,
    rest,
    shown,
    text,
    turn_to,
    view,
    wait,
    window,
)

CORE, OEDEMA, OUTSIDE = (54, 53, 36), (48, 33, 36), (8, 8, 36)  # none on a stroke
CONTROL = qt.Qt.ControlModifier


def bar():
    return window().statusBar()


def with_effect(sample, effect):
    load_sample(sample)
    open_module("SegmentEditor")
    editor().setSegmentationNode(slicer.util.getNode(f"{sample} segments*"))
    editor().setSourceVolumeNode(background())
    editor().setActiveEffectByName(effect)
    rest()


def look_at(point):
    for name in VIEWS:
        view(name).mrmlSliceNode().JumpSliceByOffsetting(*map(float, point))
    rest()


def previewed(point=CORE, colour=is_red):
    click("Initialize")
    look_at(point)
    wait(lambda: all(colour(name, point) for name in VIEWS), "the preview in every view")


def choose_preset():
    if not any(box.findText("Tumour core and oedema") >= 0 for box in shown(qt.QComboBox)):
        click("Groups and shapes")
    choose("Tumour core and oedema")


def test_every_view_follows_a_stroke_and_apply_is_one_undo_step():
    with_effect("VoxelFlowTumour", "Max-flow")
    previewed()
    stroke = np.add(OUTSIDE, (11, 0, 0))
    # Both come before the stroke: scrolling redraws even a stale preview, and only the preview may colour the place.
    editor().segmentationNode().GetDisplayNode().SetOpacity(0)
    look_at(stroke)
    paint("Oedema", np.add(OUTSIDE, (6, 0, 0)), np.add(OUTSIDE, (16, 0, 0)))
    wait(lambda: all(is_yellow(name, stroke) for name in VIEWS), "the stroke in the preview")
    press(qt.Qt.Key_Z, CONTROL)
    wait(lambda: not any(is_yellow(name, stroke) for name in VIEWS), "the preview to follow undo")
    editor().segmentationNode().GetDisplayNode().SetOpacity(1)

    assert is_on_screen(button("Apply", bar())), "Apply is out of reach while painting"
    press(qt.Qt.Key_Return, CONTROL)
    look_at(CORE)
    wait(lambda: offers("Back to strokes", bar()) and is_red("Red", CORE) and is_gray("Red", OUTSIDE), "the result")
    press(qt.Qt.Key_Z, CONTROL)
    wait(lambda: is_gray("Red", CORE) and not offers("Back to strokes", bar()), "undo")
    press(qt.Qt.Key_Y)
    wait(lambda: is_red("Red", CORE) and is_gray("Red", OUTSIDE), "redo, with the background hidden")
    click("Back to strokes", bar())
    wait(lambda: offers("Cancel", bar()), "a new preview")
    press(qt.Qt.Key_Escape, qt.Qt.ShiftModifier)
    wait(lambda: is_gray("Red", CORE), "the strokes alone")


def test_the_buttons_lie_no_lower_than_in_grow_from_seeds():
    def depth(name):
        return button(name).mapToGlobal(qt.QPoint(0, 0)).y()

    with_effect("VoxelFlowTumour", "Grow from seeds")
    limits = {name: depth(name) + 4 for name in ("Initialize", "Apply")}
    for effect in ("Max-flow", "Interpolate slices", "Spinal cord"):
        editor().setActiveEffectByName(effect)
        rest()
        assert all(depth(name) <= limit for name, limit in limits.items()), effect
    for module in ("MaxFlowSeg", "SliceInterp", "PhaseFilter"):
        open_module(module)
        assert all(is_on_screen(button(name)) for name in ("Apply", "Cancel", "Load sample", "Manual")), module


def test_the_panel_opens_ready_to_paint_and_keeps_the_keys():
    load_sample("VoxelFlowTumour")
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("VoxelFlowTumour segments*"))
    open_module("MaxFlowSeg")
    look_at((48, 48, 30))
    paint("Structure", (44, 48, 30), (52, 48, 30))
    paint("Background", (10, 10, 30), (30, 10, 30))
    width = panel().width
    previewed((51, 51, 33))
    assert all(map(is_on_screen, (button("Apply"), editor().findChild(qt.QWidget, "Paint"))))
    click("Groups and shapes")
    click("Apply")
    wait(lambda: offers("Initialize"), "Apply")
    assert not isinstance(slicer.app.focusWidget(), qt.QAbstractSpinBox)
    press(qt.Qt.Key_Z, CONTROL)
    wait(lambda: is_gray("Red", (51, 51, 33)), "undo")
    assert panel().width == width
    assert all(
        each.focusPolicy != qt.Qt.WheelFocus for each in shown(qt.QDoubleSpinBox) if not editor().isAncestorOf(each)
    )


def test_a_preview_goes_with_its_segments_and_its_controls():
    load_sample("VoxelFlowTumour")
    open_module("MaxFlowSeg")
    previewed()
    display = editor().segmentationNode().GetDisplayNode()
    display.SetVisibility(False)
    wait(lambda: is_gray("Red", CORE), "the preview to hide")
    display.SetVisibility(True)
    wait(lambda: is_red("Red", CORE), "the preview to show")
    open_module("SegmentEditor")
    wait(lambda: is_gray("Red", CORE), "the panel's preview to go")
    editor().setActiveEffectByName("Max-flow")
    previewed()
    editor().setActiveEffectByName("Grow from seeds")
    click("Initialize")
    click("Cancel")
    wait(lambda: is_gray("Red", CORE), "the preview to give way")


def test_a_hidden_background_still_counts_and_uncertainty_goes_with_the_preview():
    with_effect("VoxelFlowTumour", "Max-flow")
    node = editor().segmentationNode()
    node.GetDisplayNode().SetSegmentVisibility(node.GetSegmentation().GetSegmentIdBySegmentName("Background"), False)
    previewed()
    assert is_gray("Red", OUTSIDE)
    plain = picture(view("Red"))
    click("Show uncertainty")
    wait(lambda: not np.array_equal(picture(view("Red")), plain), "the overlay")
    click("Cancel")
    assert not slicer.util.getNodes("Uncertainty")
    click("Show uncertainty")


def test_a_scene_saved_or_closed_during_a_preview_keeps_no_trace_of_it():
    with_effect("VoxelFlowTumour", "Max-flow")
    previewed()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "scene.mrb"))
        assert slicer.util.saveScene(path)
        slicer.mrmlScene.Clear(0)
        rest()
        assert "Stopped" not in text()
        slicer.util.loadScene(path)
    open_module("Data")
    assert not slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByName("VoxelFlowTumour segments preview")
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1


def test_a_second_sample_and_a_preset_show_their_own_result():
    load_sample("VoxelFlowTumour")
    open_module("MaxFlowSeg")
    previewed()
    click("Apply")
    click("Load sample")
    look_at(CORE)
    assert is_gray("Red", CORE), "The first result covers the second sample"
    assert editor().sourceVolumeNode() is background()
    choose_preset()
    previewed()
    click("Apply")
    wait(lambda: offers("Initialize") and is_red("Red", CORE) and is_yellow("Red", OEDEMA), "the members' colours")


def test_the_tutorial_can_be_followed():
    open_module("MaxFlowSeg")
    click("Load sample")
    press(qt.Qt.Key_I, CONTROL)
    look_at(CORE)
    wait(lambda: is_red("Red", CORE), "the preview")
    click("Next uncertain slice")
    press(qt.Qt.Key_Return, CONTROL)
    click("Back to strokes")
    choose_preset()
    look_at(OEDEMA)
    paint("Whole tumour", OEDEMA, np.add(OEDEMA, (3, 0, 0)))
    click("Apply")
    wait(lambda: offers("Initialize") and is_red("Red", CORE) and is_yellow("Red", OEDEMA), "the members' colours")


def test_interpolate_slices_fills_between_drawn_slices():
    with_effect("VoxelFlowThickSlices", "Interpolate slices")
    between = (46, 48, 32)
    editor().setCurrentSegmentID(editor().segmentationNode().GetSegmentation().GetNthSegmentID(0))
    look_at(between)
    assert is_gray("Red", between)
    previewed(between, is_yellow)
    click("Apply")
    wait(lambda: offers("Back to strokes") and is_yellow("Red", between), "the result")


def test_slice_interpolation_works_on_the_scan_in_view_and_gives_the_views_back():
    load_sample("VoxelFlowTumour")
    load_sample("VoxelFlowThickSlices")
    thick = background()
    open_module("SliceInterp")
    width = panel().width
    click("Check on this scan")
    click("Apply")
    wait(lambda: background() is not thick, "the new volume")
    assert background().GetName().startswith(thick.GetName())
    assert picture(view("Red")).mean() > 10, "The view is black"
    before = [view(name).mrmlSliceNode().GetFieldOfView()[:2] for name in VIEWS]
    for _ in range(2):
        click("Before and after")
        assert min(view("Red").mrmlSliceNode().GetFieldOfView()[:2]) > 95, "The sides are cropped"
        click("Before and after")
    rest()
    assert np.allclose([view(name).mrmlSliceNode().GetFieldOfView()[:2] for name in VIEWS], before, rtol=0.02)
    assert panel().width == width


def test_the_spinal_cord_is_previewed_applied_and_measured():
    with_effect("VoxelFlowCord", "Spinal cord")
    white = (28.5, 24, 15)
    previewed(white, lambda name, point: not is_gray(name, point))
    click("Apply")
    click("Areas")
    click("Measure areas")
    wait(lambda: shown(qt.QTableView, slicer.app.layoutManager().viewport()), "the table")


def test_atlases_contrast_and_comparison_show_their_tables():
    open_module("MaxFlowSeg")
    for tab, action in (("Atlases", "Fuse"), ("Contrast", "Combine"), ("Compare", "Compare")):
        slicer.mrmlScene.Clear(0)
        turn_to(tab)
        click("Load sample")
        assert is_on_screen(button(action))
        click(action)
        wait(lambda: offers("Save CSV…"), f"the result of {action}")
        wait(lambda: shown(qt.QTableView, slicer.app.layoutManager().viewport()), f"the table of {tab}")
    turn_to("Max-flow")


def test_phase_is_previewed_filtered_and_its_maps_switched():
    load_sample("VoxelFlowPhase")
    open_module("PhaseFilter")
    raw, height = picture(view("Red")), button("Apply").height
    click("Preview this slice")
    wait(lambda: "filtered by itself" in text(), "the preview")
    rest()
    assert abs(picture(view("Red")) - raw).mean() > 5
    assert button("Apply").height == height
    click("Apply")
    wait(lambda: background().GetName().endswith("SWI"), "the SWI")
    rest()
    swi = picture(view("Red"))
    choose("Local phase")
    rest()
    assert abs(picture(view("Red")) - swi).mean() > 5


def test_a_reloaded_panel_is_ready():
    load_sample("VoxelFlowTumour")
    open_module("MaxFlowSeg")
    slicer.util.reloadScriptedModule("MaxFlowSeg")
    rest()
    assert not offers("Cancel")
    previewed()
    click("Apply")
    wait(lambda: offers("Initialize"), "Apply")
    press(qt.Qt.Key_Z, CONTROL)
    wait(lambda: is_gray("Red", CORE), "undo")
