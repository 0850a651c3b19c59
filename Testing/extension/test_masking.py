"""The Segment Editor's contract: editable area, intensity range, overwriting and undo."""

import numpy as np
import pytest
import slicer

from support.slicer_scene import (
    AREAS,
    OVERWRITES,
    add_node,
    contents,
    dice,
    editor_logic,
    follow,
    id_of,
    paint,
    segmentation_of,
    voxels,
)

Z, Y, X = np.indices((16, 40, 40))
RADIUS = np.sqrt(4 * (Z - 8) ** 2 + (Y - 20) ** 2 + (X - 20) ** 2)
BALL = RADIUS < 11
IMAGE = (100 * BALL + np.random.default_rng(0).normal(0, 10, BALL.shape)).astype(np.int16)
STROKES = {"Ball": (RADIUS < 9) & (Z == 8), "Air": (abs(RADIUS - 16) < 1) & (Z == 8)}
# Neither takes part. Both cross the ball's outline, and each other.
OTHERS = {"Shown": X > 23, "Hidden": (Y > 23) & (Y < 35)}


def start(live, masks, area, overwrite, *, selected="Ball"):
    volume = slicer.util.addVolumeFromArray(IMAGE, np.diag([1, 1, 2, 1]))
    segmentation = segmentation_of(volume, **masks, **OTHERS)
    editor = editor_logic(segmentation, volume)
    node, display = editor.GetSegmentEditorNode(), segmentation.GetDisplayNode()
    node.SetSelectedSegmentID(selected)
    node.SetMaskSegmentID("Shown")
    node.SetMaskMode(getattr(segmentation, f"EditAllowed{area}"))
    node.SetOverwriteMode(getattr(node, f"Overwrite{overwrite}"))
    for name in OTHERS:
        display.SetSegmentVisibility(name, False)
    live.initialize(node)
    display.SetSegmentVisibility("Shown", True)
    return volume, segmentation, editor


def editable_in(area, masks):
    ours, shown, hidden = np.any(list(masks.values()), 0), *OTHERS.values()
    areas = [np.ones_like(ours), ours | shown | hidden, ours | shown, ~(shown | hidden), ~shown, shown]
    return areas[AREAS.index(area)]


@pytest.mark.parametrize("overwrite", OVERWRITES)
@pytest.mark.parametrize("area", AREAS)
def test_each_area_with_each_overwrite_mode(live, area, overwrite):
    volume, segmentation, editor = start(live, STROKES, area, overwrite, selected="Shown")
    before, editable = contents(segmentation, volume), editable_in(area, STROKES)
    follow(live)
    previewed = {name: voxels(live.preview.node, name, volume) for name in STROKES}
    live.apply(editor.SaveStateForUndo)

    after = {name: voxels(segmentation, name, volume) for name in (*STROKES, *OTHERS)}
    for name, mask in (STROKES | OTHERS).items():
        assert np.array_equal(after[name][~editable], mask[~editable]), name
    assert all(np.array_equal(after[name], previewed[name]) for name in STROKES)
    assert dice(after["Ball"] & editable, BALL & editable) > 0.9
    added = np.any([after[name] & ~STROKES[name] for name in STROKES], 0)
    overwritten = {"AllSegments": OTHERS, "VisibleSegments": ["Shown"], "None": []}[overwrite]
    for name, mask in OTHERS.items():
        assert np.array_equal(after[name], mask & ~added if name in overwritten else mask), name

    editor.Undo()
    assert contents(segmentation, volume) == before
    assert not editor.CanUndo()


@pytest.mark.parametrize("area", AREAS)
def test_refining_removes_nothing_outside_the_area(live, area):
    from MaxFlowSegLib.settings import Settings

    rough = {"Ball": RADIUS < 13}
    volume, segmentation, editor = start(live, rough, area, "AllSegments")
    with Settings.editing(segmentation) as settings:
        settings.refine = True
    live.apply(editor.SaveStateForUndo)
    follow(live, lambda: not live.active)
    changed, editable = voxels(segmentation, "Ball", volume) != rough["Ball"], editable_in(area, rough)
    assert changed[editable].sum() > 100
    assert not changed[~editable].any()


def test_the_intensity_range_limits_the_result(live):
    volume, segmentation, editor = start(live, STROKES, "Everywhere", "None")
    editor.GetSegmentEditorNode().SetSourceVolumeIntensityMaskRange(-5, 105)
    editor.GetSegmentEditorNode().SetSourceVolumeIntensityMask(True)
    follow(live)
    live.apply(editor.SaveStateForUndo)
    allowed = (IMAGE >= -5) & (IMAGE <= 105)
    for name, stroke in STROKES.items():
        assert np.array_equal(voxels(segmentation, name, volume)[~allowed], stroke[~allowed])
    assert dice(voxels(segmentation, "Ball", volume), BALL & allowed) > 0.9


def test_the_background_never_eats_a_finished_segment(live):
    volume, segmentation, editor = start(live, STROKES, "Everywhere", "AllSegments")
    follow(live)
    live.apply(editor.SaveStateForUndo)
    ball = voxels(segmentation, "Ball", volume)
    assert voxels(segmentation, "Air", volume).sum() > 10 * STROKES["Air"].sum()
    assert np.array_equal(voxels(segmentation, "Hidden", volume) | ball, OTHERS["Hidden"] | ball)


def test_the_segment_that_holds_the_edit_takes_no_part_even_when_visible(logic):
    volume = slicer.util.addVolumeFromArray(IMAGE, np.diag([1, 1, 2, 1]))
    segmentation = segmentation_of(volume, Box=RADIUS < 18, **STROKES)
    node = editor_logic(segmentation, volume).GetSegmentEditorNode()
    node.SetMaskSegmentID("Box")
    node.SetMaskMode(segmentation.EditAllowedInsideSingleSegment)
    logic.segment(volume, segmentation, editor=node)
    ball, air = (voxels(segmentation, name, volume) for name in STROKES)
    assert dice(ball, BALL) > 0.95
    assert np.array_equal(ball | air, RADIUS < 18)


def test_overlap_in_one_shared_layer_keeps_the_neighbour(logic):
    volume = slicer.util.addVolumeFromArray(IMAGE, np.diag([1, 1, 2, 1]))
    neighbour = (X > 25) & (X < 33) & (Z != 8)
    segmentation = segmentation_of(volume, **STROKES, Neighbour=neighbour)
    segmentation.GetSegmentation().CollapseBinaryLabelmaps(False)
    assert segmentation.GetSegmentation().GetNumberOfLayers() == 1
    logic.segment(volume, segmentation, segments=list(STROKES))
    assert np.array_equal(voxels(segmentation, "Neighbour", volume), neighbour)
    assert dice(voxels(segmentation, "Ball", volume), BALL) > 0.95


@pytest.mark.parametrize("limit", ["area", "intensity", "region"])
def test_a_group_changes_only_where_editing_is_allowed(logic, case, editor, limit):
    node, allowed = editor.GetSegmentEditorNode(), np.indices(case.truth.shape)[2] < 56
    node.SetOverwriteMode(node.OverwriteNone)
    logic.add_group(case.segmentation, "Tumour", ["Core", "Oedema"])
    stroke = np.roll(case.strokes == 1, 13, axis=2) & (case.strokes == 0)
    paint(editor, "Tumour", stroke)
    if limit == "area":
        node.SetMaskSegmentID(case.segmentation.GetSegmentation().AddEmptySegment("", "Left"))
        paint(editor, "Left", allowed)
        node.SetMaskMode(case.segmentation.EditAllowedInsideSingleSegment)
    elif limit == "intensity":
        node.SetSourceVolumeIntensityMaskRange(-1000, 150)
        node.SetSourceVolumeIntensityMask(True)
        allowed = slicer.util.arrayFromVolume(case.volume) <= 150
    else:
        roi = add_node("MarkupsROI")
        roi.SetSize(111, 400, 400)
        logic.configure(case.segmentation, roi=roi)
    logic.segment(*case.nodes, editor=node)
    union = case.voxels("Core") | case.voxels("Oedema")
    assert stroke[~allowed].any()
    assert np.array_equal(case.voxels("Tumour"), np.where(allowed, union, stroke))


def test_undoing_apply_shows_the_background_again(live, case, editor):
    display, background = case.segmentation.GetDisplayNode(), id_of(case.segmentation, "Background")

    def apply():
        live.initialize(editor.GetSegmentEditorNode())
        follow(live)
        live.apply(editor.SaveStateForUndo)
        assert not display.GetSegmentVisibility(background)

    apply()
    paint(editor, "Core", case.strokes == 2)
    editor.Undo()
    assert not display.GetSegmentVisibility(background)
    editor.Undo()
    assert display.GetSegmentVisibility(background)

    apply()
    display.SetSegmentVisibility(background, True)
    paint(editor, "Background", case.strokes == 3, erase=True)
    apply()
    editor.Undo()
    assert display.GetSegmentVisibility(background)


def test_a_second_run_still_uses_the_background_that_apply_hid(logic, case):
    logic.segment(*case.nodes)
    first = case.contents()
    assert logic.segment(*case.nodes) == []
    assert dice(case.voxels("Oedema"), np.frombuffer(first["Oedema"], bool).reshape(case.truth.shape)) > 0.99


def test_refining_hides_nothing(logic):
    volume = slicer.util.addVolumeFromArray(IMAGE, np.diag([1, 1, 2, 1]))
    segmentation = segmentation_of(volume, Lesion=RADIUS < 12, Organ=RADIUS >= 12)
    logic.refine(volume, segmentation)
    assert dice(voxels(segmentation, "Lesion", volume), BALL) > 0.95
    assert segmentation.GetDisplayNode().GetSegmentVisibility("Organ")
