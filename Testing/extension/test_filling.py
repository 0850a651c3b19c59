"""Filling between drawn slices: which segments change, masking, geometry and undo."""

import numpy as np
import pytest
import slicer
from scipy import ndimage

from SliceInterpLib.filling import Fill
from SliceInterpLib.settings import FillSettings
from support.slicer_scene import (
    AREAS,
    OVERWRITES,
    add_node,
    contents,
    dice,
    editor_logic,
    follow,
    move,
    paint,
    pose,
    segmentation_of,
    set_geometry,
    voxels,
)
from voxelflow import InputError
from voxelflow.cli.main import main
from VoxelFlowSlicer.live import LivePreview

K, J, I = np.indices((9, 40, 40))  # noqa: E741
RADIUS = np.hypot(J - 20, I - 16 - K)
TUBE, KEYS = RADIUS < 9, K % 4 == 0
IMAGE = (100 * TUBE + np.random.default_rng(0).normal(0, 5, TUBE.shape)).astype(np.int16)
OBLIQUE = pose((20, -35, 50), (7, -90, 13), (1, -1, 3))
# Both cross the tube's outline, and each other.
OTHERS = {"Shown": I > 23, "Hidden": (J > 23) & (J < 35)}


@pytest.fixture
def volume():
    return slicer.util.addVolumeFromArray(IMAGE, OBLIQUE)


@pytest.fixture
def live(slices, errors):
    preview = LivePreview(slices.worker, Fill, errors.append)
    yield preview
    preview.cancel()


def editing(volume, overwrite="AllSegments", **masks):
    """The first segment is selected."""
    segmentation = segmentation_of(volume, **masks)
    editor = editor_logic(segmentation, volume)
    node = editor.GetSegmentEditorNode()
    node.SetSelectedSegmentID(next(iter(masks)))
    node.SetOverwriteMode(getattr(node, f"Overwrite{overwrite}"))
    return segmentation, editor, node


def preview_and_apply(live, editor, volume, names):
    live.initialize(editor.GetSegmentEditorNode())
    follow(live)
    previewed, said = {name: voxels(live.preview.node, name, volume) for name in names}, live.message
    live.apply(editor.SaveStateForUndo)
    for name in names:
        assert np.array_equal(voxels(editor.GetSegmentationNode(), name, volume), previewed[name]), name
    return said


def test_the_samples_gaps_are_filled_and_what_was_drawn_stays(slices, thick):
    notes = slices.fill(*thick.nodes)
    for value, name in enumerate(("Organ", "Vessel"), 1):
        assert dice(thick.voxels(name), thick.truth == value) > 0.93
        assert np.array_equal(thick.voxels(name)[::3], thick.drawn[::3] == value)
    assert notes[0] == "Filled, as estimates: Organ, Vessel."


def test_by_default_the_effect_changes_no_other_visible_segment(live, volume):
    finished = {"Lesions": (J < 5) & (I < 5) & (abs(K - 4) > 1), "Neighbour": (I > 23) & ~KEYS}
    segmentation, editor, _node = editing(volume, Tube=TUBE & KEYS, **finished)
    segmentation.GetSegmentation().CollapseBinaryLabelmaps(False)
    assert "not entered" in preview_and_apply(live, editor, volume, ["Tube"])
    assert dice(voxels(segmentation, "Tube", volume), TUBE & ~finished["Neighbour"]) > 0.95
    for name, mask in finished.items():
        assert np.array_equal(voxels(segmentation, name, volume), mask), name


def test_the_console_changes_only_the_segments_named(slices, thick):
    slices.fill(*thick.nodes, segments="Vessel")
    assert np.array_equal(thick.voxels("Organ"), thick.drawn == 1)
    assert dice(thick.voxels("Vessel"), thick.truth == 2) > 0.93


@pytest.mark.parametrize("overwrite", OVERWRITES)
@pytest.mark.parametrize("area", AREAS)
def test_each_area_with_each_overwrite_mode(live, volume, area, overwrite):
    drawn, (shown, hidden) = TUBE & KEYS, OTHERS.values()
    segmentation, editor, node = editing(volume, overwrite, Tube=drawn, **OTHERS)
    segmentation.GetDisplayNode().SetSegmentVisibility("Hidden", False)
    node.SetMaskSegmentID("Shown")
    node.SetMaskMode(getattr(segmentation, f"EditAllowed{area}"))
    everywhere = np.ones_like(drawn) if overwrite == "None" else ~shown
    editable = [everywhere, shown | hidden, shown, ~(shown | hidden), ~shown, shown][AREAS.index(area)]
    before = contents(segmentation, volume)
    preview_and_apply(live, editor, volume, ["Tube"])

    tube = voxels(segmentation, "Tube", volume)
    assert np.array_equal(tube[~editable | KEYS], drawn[~editable | KEYS])
    assert dice(tube & editable & ~KEYS, TUBE & editable & ~KEYS) > 0.9
    overwritten = {"AllSegments": OTHERS, "VisibleSegments": ["Shown"], "None": []}[overwrite]
    for name, mask in OTHERS.items():
        expected = mask & ~(tube & ~drawn) if name in overwritten else mask
        assert np.array_equal(voxels(segmentation, name, volume), expected), name
    editor.Undo()
    assert contents(segmentation, volume) == before
    assert not editor.CanUndo()


def test_the_intensity_range_limits_the_result(slices, volume):
    segmentation, _editor, node = editing(volume, Tube=TUBE & KEYS)
    node.SetSourceVolumeIntensityMaskRange(0, 105)
    node.SetSourceVolumeIntensityMask(True)
    slices.fill(volume, segmentation, editor=node)
    tube = voxels(segmentation, "Tube", volume)
    assert np.array_equal(tube[IMAGE > 105], KEYS[IMAGE > 105])
    assert dice(tube, TUBE & (KEYS | (IMAGE <= 105))) > 0.93


@pytest.mark.parametrize("overwrite", OVERWRITES)
def test_overlapping_segments_are_each_filled_whole(slices, live, volume, overwrite):
    core = RADIUS < 5
    segmentation, editor, _node = editing(volume, overwrite, Tube=TUBE & KEYS, Core=core & np.isin(K, (0, 3, 8)))
    slices.configure(segmentation, all_visible=True)
    before = contents(segmentation, volume)
    preview_and_apply(live, editor, volume, ["Tube", "Core"])
    assert voxels(segmentation, "Tube", volume)[core].all()
    assert np.array_equal(voxels(segmentation, "Core", volume)[[0, 3, 8]], core[[0, 3, 8]])
    assert dice(voxels(segmentation, "Core", volume), core) > 0.85
    editor.Undo()
    assert contents(segmentation, volume) == before


def test_the_command_fills_a_saved_segmentation_as_slicer_does(slices, volume, tmp_path):
    masks = {"Tube": TUBE, "Core": RADIUS < 4, "Rod": (J < 6) & (I < 8), "Rim": (RADIUS > 6) & (RADIUS < 12)}
    segmentation = segmentation_of(volume, **{name: mask & KEYS for name, mask in masks.items()})
    scan, drawn, filled = (str(tmp_path / name) for name in ("scan.nrrd", "drawn.seg.nrrd", "filled.seg.nrrd"))
    loaded = add_node("Segmentation")
    for node, path in ((volume, scan), (segmentation, drawn), (loaded, filled)):
        node.AddDefaultStorageNode()
        node.GetStorageNode().SetFileName(path)
    assert all(node.GetStorageNode().WriteData(node) for node in (volume, segmentation))
    assert main(["fill", drawn, "--image", scan, "-o", filled]) == 0
    assert loaded.GetStorageNode().ReadData(loaded)
    slices.fill(volume, segmentation)
    for name, mask in masks.items():
        assert dice(voxels(loaded, name, volume), mask) > 0.8
    assert contents(loaded, volume) == contents(segmentation, volume)


def test_allowed_overlap_in_one_shared_layer_keeps_the_neighbour(live, volume):
    neighbour = (I > 20) & ~KEYS
    segmentation, editor, _node = editing(volume, "None", Tube=TUBE & KEYS, Neighbour=neighbour)
    segmentation.GetSegmentation().CollapseBinaryLabelmaps(False)
    assert segmentation.GetSegmentation().GetNumberOfLayers() == 1
    preview_and_apply(live, editor, volume, ["Tube"])
    assert np.array_equal(voxels(segmentation, "Neighbour", volume), neighbour)
    assert dice(voxels(segmentation, "Tube", volume), TUBE) > 0.95


@pytest.mark.parametrize(
    ("change", "extent"),
    [
        (pose((0, 0, 0), (-0.25,) * 3, (0.5,) * 3), (0, 79, 0, 79, 0, 17)),
        (pose((0, 0, 0), (0, 0, -1 / 3), (1, 1, 1 / 3)), (0, 39, 0, 39, 0, 26)),
        (pose((0, 0, 0), (10, -3, 2)), (-14, 40, 5, 50, -9, 15)),
        (pose((0, 0, 30), (15, -15, 0), (0.7, 0.7, 1)), (-20, 70, -10, 90, 0, 8)),
    ],
    ids=["oversampled", "isotropic", "shifted and larger", "rotated in plane"],
)
def test_after_the_geometry_is_changed(slices, volume, change, extent):
    segmentation = segmentation_of(volume, Tube=TUBE & KEYS)
    set_geometry(segmentation, OBLIQUE @ change, extent)
    slices.fill(volume, segmentation)
    found = voxels(segmentation, "Tube", volume)
    assert dice(found, TUBE) > 0.93
    assert ndimage.center_of_mass(found) == pytest.approx(ndimage.center_of_mass(TUBE), abs=0.25)


def test_slices_that_are_oblique_to_the_segmentations_grid(slices, volume):
    segmentation = segmentation_of(volume, Tube=TUBE & KEYS)
    set_geometry(segmentation, OBLIQUE @ np.diag([1, 1, 1 / 3, 1]) @ pose((20, 0, 0), 0), (0, 39, -5, 50, -18, 30))
    slices.fill(volume, segmentation)
    assert dice(voxels(segmentation, "Tube", volume), TUBE) > 0.95


def test_volume_and_segmentation_under_different_transforms(slices):
    """The tube swerves between the drawn slices, which only the image can tell."""
    swerving = np.hypot(J - 20 - 3 * np.sin(np.pi * K / 8), I - 20) < 9
    volume = slicer.util.addVolumeFromArray(100 * swerving.astype(np.int16), OBLIQUE)
    ours, theirs = move(volume, pose((5, 60, 0), (30, 0, -8))), pose((0, 10, 80), (0, 4, 9))
    twin = slicer.util.addVolumeFromArray(IMAGE * 0, np.linalg.inv(theirs) @ ours @ OBLIQUE)
    move(twin, theirs)
    scores = []
    for image_weight in (1, 0):
        segmentation = segmentation_of(twin, Tube=swerving & (K % 8 == 0))
        slices.fill(volume, segmentation, image_weight=image_weight)
        scores.append(dice(voxels(segmentation, "Tube", twin), swerving))
    assert scores[0] > 0.95 > scores[1]


def test_the_preview_follows_drawing_undo_and_the_selection(live, errors, volume):
    _segmentation, editor, node = editing(volume, Tube=TUBE & KEYS & (K < 5), Rod=(J < 5) & (I < 5) & KEYS, New=K < 0)

    def previewed(name):
        follow(live)
        return np.flatnonzero(voxels(live.preview.node, name, volume).any((1, 2))).tolist()

    live.initialize(node)
    assert previewed("Tube") == list(range(5))
    paint(editor, "Tube", TUBE & (K == 8))
    assert previewed("Tube") == list(range(9))
    editor.Undo()
    assert previewed("Tube") == list(range(5))
    node.SetSelectedSegmentID("New")
    follow(live, lambda: live.preview.node is None)
    assert "Select a segment" in live.message
    node.SetSelectedSegmentID("Rod")
    assert previewed("Rod") == list(range(9))
    assert not errors


def test_one_drawn_slice_or_none_says_why_nothing_is_filled(slices, volume):
    segmentation = segmentation_of(volume, **{"{Tube}": TUBE & (K == 4), "Empty": K < 0})
    before = contents(segmentation, volume)
    why, left_out = slices.fill(volume, segmentation)
    assert ("{Tube}" in why, "Empty" in left_out, contents(segmentation, volume)) == (True, True, before)
    with pytest.raises(InputError, match="Draw a visible segment"):
        slices.fill(volume, segmentation, segments=["Empty"])


def test_settings_of_version_1_open_and_newer_ones_are_kept(slices, thick):
    stored = '{"version": 1, "options": {"smoothness": 2.0}, "axis": 0, "all_visible": true}'
    thick.segmentation.SetAttribute("VoxelFlow.Fill", stored)
    assert FillSettings.of(thick.segmentation) == FillSettings({"smoothness": 2.0}, 0, True)
    thick.segmentation.SetAttribute("VoxelFlow.Fill", newer := stored.replace("1", "2"))
    with pytest.raises(InputError, match="update VoxelFlow"):
        slices.configure(thick.segmentation, smoothness=1)
    assert thick.segmentation.GetAttribute("VoxelFlow.Fill") == newer
