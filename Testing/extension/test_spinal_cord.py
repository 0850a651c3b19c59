"""The spinal cord from the console: segments, areas and training."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
import slicer

import voxelflow
from MaxFlowSegLib.automatic import cord_sample
from MaxFlowSegLib.automatic.settings import CordSettings
from support import slicer_scene as scene
from support.labelled_scans import column, labelled, stored, volume_of
from support.necks import BAR, dices, neck
from voxelflow import InputError
from voxelflow.cord.mdgru.network import weight_shapes
from voxelflow.cord.mdgru.views import input_count
from voxelflow.cord.model import CordNetwork, load_cord_model
from voxelflow.cord.options import CordOptions

NECK = neck()
TISSUES = {"White matter": 1, "Gray matter": 2}


def labels_of(volume, segmentation):
    """Overlap would show as 3."""
    return sum(value * scene.voxels(segmentation, name, volume) for name, value in TISSUES.items())


def undoable(volume, segmentation):
    """The editor's logic, and what the console needs of its widget."""
    editor = scene.editor_logic(segmentation, volume)
    widget = SimpleNamespace(
        mrmlSegmentEditorNode=editor.GetSegmentEditorNode, saveStateForUndo=editor.SaveStateForUndo
    )
    return editor, widget


@pytest.fixture(scope="module")
def expected():
    return voxelflow.segment_cord(NECK.image, spacing=NECK.spacing, device="cpu")


@pytest.fixture
def nodes():
    return labelled(NECK.image, NECK.truth, NECK.spacing, {})


def test_the_sample(logic):
    nodes = logic.load_cord_sample()
    assert logic.segment_cord(*nodes) == ["Slices with cord: 10."]
    assert (dices(labels_of(*nodes), cord_sample.truth()) > (0.95, 0.9)).all()


@pytest.mark.parametrize("storage", [{}, {"axes": (2, 0, 1), "flipped": (0, 1)}], ids=["plain", "reordered"])
def test_labels_and_areas_are_the_librarys(logic, expected, storage):
    nodes = labelled(NECK.image, NECK.truth, NECK.spacing, {}, **storage)
    logic.segment_cord(*nodes)
    assert (labels_of(*nodes) == stored(expected.labels, **storage)).all()
    report = logic.cord_areas(nodes[1])
    assert sorted(column(report.table, "gray_mm2")) == pytest.approx(
        sorted(r["gray_mm2"] for r in expected.areas), rel=5e-4
    )
    series = [report.chart.GetNthPlotSeriesNode(n) for n in range(3)]
    assert {each.GetYColumnName() for each in series} == {"cord_mm2", "gray_mm2", "white_mm2"}
    assert all(each.GetTableNode() is report.table for each in series)


def test_transforms_give_the_orientation_and_the_scale(logic, expected):
    nodes = labelled(NECK.image, NECK.truth, np.divide(NECK.spacing, 10), {})
    pose = scene.pose((90, 0, 0), (5, 6, 7), 10)
    nodes[0].SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(np.linalg.inv(pose) @ np.diag([0.5, 0.5, 3, 1])))
    nodes[1].SetReferenceImageGeometryParameterFromVolumeNode(nodes[0])
    scene.move(nodes[0], pose)
    nodes[1].SetAndObserveTransformNodeID(nodes[0].GetTransformNodeID())
    logic.segment_cord(*nodes)
    assert (labels_of(*nodes) == expected.labels).all()
    assert logic.cord_areas(nodes[1]).rows == [pytest.approx(row) for row in expected.areas]


def test_one_undo_removes_the_new_segments_and_a_second_run_reuses_them(logic, nodes, expected):
    editor, widget = undoable(*nodes)
    for _run in range(2):
        logic.segment_cord(*nodes, editor=widget)
        assert list(scene.contents(*nodes[::-1])) == list(TISSUES)
        assert (labels_of(*nodes) == expected.labels).all()
    editor.Undo()
    editor.Undo()
    assert scene.contents(*nodes[::-1]) == {}


def test_a_mask_is_split_exactly_and_stays(logic):
    cord = NECK.truth > 0
    cord[0] = False
    volume, segmentation = labelled(NECK.image, cord, NECK.spacing, {"Cord": 1})
    logic.segment_cord(volume, segmentation, mask="Cord", editor=undoable(volume, segmentation)[1])
    labels = labels_of(volume, segmentation)
    assert ((labels > 0) == cord).all()
    assert labels.max() == 2
    assert (scene.voxels(segmentation, "Cord", volume) == cord).all()


def test_a_lesion_within_the_cord_is_not_erased(logic, nodes, expected):
    (volume, segmentation), (editor, widget) = nodes, undoable(*nodes)
    lesion = (expected.labels > 0) & (np.arange(len(NECK.truth)) == 2)[:, None, None]
    segmentation.GetSegmentation().AddEmptySegment("Lesion", "Lesion")
    scene.paint(editor, "Lesion", lesion)
    for smoothness in (5, CordOptions().smoothness):  # the second run moves voxels between the tissues
        logic.segment_cord(*nodes, editor=widget, smoothness=smoothness)
        assert (scene.voxels(segmentation, "Lesion", volume) == lesion).all()
    assert (labels_of(*nodes) == expected.labels).all()


def test_a_corrected_outline_is_split_again(logic, nodes):
    logic.segment_cord(*nodes)
    stroke = np.roll(NECK.truth > 0, 2, 2) & (labels_of(*nodes) == 0)
    scene.paint(undoable(*nodes)[0], "White matter", stroke)
    corrected = labels_of(*nodes) > 0
    logic.segment_cord(*nodes, mask="White matter")
    assert ((labels_of(*nodes) > 0) == corrected).all()


def test_strokes_are_followed_when_asked(logic, expected):
    strokes = np.zeros_like(NECK.truth)
    for value, columns in zip((2, 3), np.array_split(np.flatnonzero(NECK.truth[2].any(0)), 6)[::5], strict=True):
        strokes[2][:, columns] = value * (NECK.truth[2][:, columns] == 1)
    nodes = labelled(NECK.image, strokes, NECK.spacing, {"Gray matter": 2, "No": 3})
    logic.segment_cord(*nodes, keep_painted=True, outside="No")
    labels = labels_of(*nodes)
    assert (set(labels[strokes == 2]), set(labels[strokes == 3])) == ({2}, {0})
    with pytest.raises(InputError, match="is part of the cord"):
        logic.segment_cord(*nodes, outside="Gray matter")
    logic.segment_cord(*nodes)
    assert (labels_of(*nodes) == expected.labels).all()


def test_a_network_file_gives_the_librarys_labels(logic, nodes, expected, tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "network.npz"
    shapes = weight_shapes(input_count(1), 4)
    CordNetwork({name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}, 5).save(path)
    logic.segment_cord(*nodes, model=path)
    labels = voxelflow.segment_cord(NECK.image, spacing=NECK.spacing, model=path, device="cpu").labels
    assert (labels_of(*nodes) == labels).all()
    assert (labels != expected.labels).any()


def test_a_click_chooses_between_two_cords(logic):
    nodes = labelled(np.concatenate([NECK.image] * 2, 2), NECK.truth, NECK.spacing, {})
    click, width = scene.add_node("MarkupsFiducial"), NECK.truth.shape[2]
    logic.configure_cord(nodes[1], click=click)
    for side in (0, 1):
        centre = np.argwhere(NECK.truth).mean(0) + np.array([0, 0, side * width])
        click.AddControlPoint(*(centre * NECK.spacing)[::-1])
        logic.segment_cord(*nodes)
        halves = np.split(labels_of(*nodes), 2, 2)
        assert (dices(halves[side], NECK.truth)[0] > 0.9, halves[1 - side].any()) == (True, False)


def test_extra_channels_and_options_reach_the_library(logic, nodes, expected):
    second = neck(gray=60, noise=1).image
    logic.segment_cord(*nodes, channels=[volume_of(second, NECK.spacing, axes=(1, 2, 0))], smoothness=3)
    both = voxelflow.segment_cord(
        [NECK.image, second], spacing=NECK.spacing, channel_axis=0, smoothness=3, device="cpu"
    )
    assert (labels_of(*nodes) == both.labels).all()
    assert (both.labels != expected.labels).any()


def test_masking_and_slices_without_cord_keep_what_they_hold(logic):
    image, drawn = np.concatenate([NECK.image, np.zeros_like(NECK.image)]), np.zeros((10, *NECK.truth.shape[1:]), int)
    drawn[8, :4], drawn[1, :4], drawn[2] = 1, 1, 3
    nodes = labelled(image, drawn, NECK.spacing, {"white matter": 1, "Done": 3})
    editor, widget = undoable(*nodes)
    editor.GetSegmentEditorNode().SetMaskMode(nodes[1].EditAllowedOutsideAllSegments)
    text = "\n".join(logic.segment_cord(*nodes, editor=widget))
    white = scene.voxels(nodes[1], "white matter", nodes[0])
    assert (white[8, :4].all(), white[1, :4].any(), white[2].any(), white[3].any()) == (True, False, False, True)
    assert "stay as they are" in text
    assert "masking settings leave out" in text


def test_a_doubt_lasts_until_its_slice_is_corrected_and_is_saved(logic, tmp_path):
    cord = NECK.truth > 0
    cord[2] |= np.roll(cord[2], 7, 1)
    volume, segmentation = labelled(NECK.image, cord, NECK.spacing, {"Cord": 1})
    logic.segment_cord(volume, segmentation, mask="Cord")
    first = logic.cord_areas(segmentation)
    assert "unlike its neighbours" in first.rows[2]["doubt"]
    editor = undoable(volume, segmentation)[0]
    scene.paint(editor, "White matter", NECK.truth == 0, erase=True)
    corrected = logic.cord_areas(segmentation).rows[2]
    assert (corrected["doubt"], corrected["cord_mm2"] < first.rows[2]["cord_mm2"]) == ("", True)
    editor.Undo()
    first.save(tmp_path / "areas.csv")
    with (tmp_path / "areas.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["cord_mm2"]) for row in csv.DictReader(file)] == pytest.approx(
            column(first.table, "cord_mm2"), rel=5e-4
        )
    name = segmentation.GetName()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert logic.cord_areas(slicer.util.getNode(name)).rows == [pytest.approx(row) for row in first.rows]


def test_a_model_trained_in_the_scene_is_used(logic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars = [neck(seed, strokes=BAR) for seed in range(3)]
    cases = [labelled(n.image, n.truth, n.spacing, {"GM": 2, "WM": 1}, flipped=(1,)) for n in bars[1:]]
    count = logic.train_cord([cases[0], cases[1][1]], "bar.npz", white="WM", gray="GM", credit="Us", components=10)
    assert (count, load_cord_model(tmp_path / "bar.npz").credit) == (10, "Us")
    nodes, scores = labelled(neck(strokes=BAR, gray=104).image, bars[0].truth, NECK.spacing, {}), []
    for model in (None, "bar.npz"):
        logic.configure_cord(nodes[1], model=model)
        logic.segment_cord(*nodes)
        scores.append(dices(labels_of(*nodes), bars[0].truth)[1])
    assert scores[1] > scores[0] + 0.1
    assert CordSettings.of(nodes[1]).model == str(tmp_path / "bar.npz")


def test_bad_input_changes_nothing(logic, tmp_path):
    volume, segmentation = labelled(NECK.image, NECK.truth, NECK.spacing, {"Empty": 9, "A": 1, "B": 2})
    flat, far = volume_of(np.ones_like(NECK.image), NECK.spacing), scene.add_node("MarkupsFiducial")
    far.AddControlPoint(-50, 0, 0)
    before, path = (scene.contents(segmentation, volume), scene.node_ids()), tmp_path / "model.npz"
    for call, cause in [
        (lambda: logic.segment_cord(flat, segmentation), "No spinal cord was found"),
        (lambda: logic.segment_cord(volume, segmentation, mask="Empty"), "'Empty' is empty"),
        (lambda: logic.segment_cord(volume, segmentation, mask="Cord"), "0 segments are named"),
        (lambda: logic.segment_cord(volume, segmentation, click=far), "outside the segmentation"),
        (lambda: logic.segment_cord(volume, segmentation, click=(1, 2, 3)), "a point in the cord"),
        (lambda: logic.segment_cord(volume, segmentation, model=path), "Cannot read"),
        (lambda: logic.configure_cord(segmentation, model=3), "model is 3"),
        (lambda: logic.configure_cord(segmentation, smoothnes=3), "no option"),
        (lambda: logic.cord_areas(segmentation), "no segment named 'White matter'"),
        (lambda: logic.train_cord([], path), "at least one"),
        (lambda: logic.train_cord([segmentation], path), "no segment named"),
        (lambda: logic.train_cord([segmentation], path, white="B", gray="A"), "^'Scan labels': Most of the cord"),
        (lambda: logic.train_cord([segmentation], tmp_path / "scan.nrrd"), "must end in"),
        (lambda: logic.train_cord([segmentation], tmp_path / "no" / "model.npz"), "Cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert ((scene.contents(segmentation, volume), scene.node_ids()), list(tmp_path.iterdir())) == (before, [])
