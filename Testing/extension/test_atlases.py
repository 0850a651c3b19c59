"""Multi-atlas fusion from the console."""

from types import SimpleNamespace

import numpy as np
import pytest
import slicer

from MaxFlowSegLib.settings import Settings
from support import slicer_scene as scene
from support.labelled_scans import ORGANS, column, labelled, organ_atlases, volume_of
from voxelflow import InputError
from VoxelFlowSlicer.errors import WorkerError

VOTE = {"registration": "none", "fusion": "mean", "intensity_weight": 0, "smoothness": 0}


@pytest.fixture
def library():
    volume, truth, atlases = organ_atlases()
    return SimpleNamespace(volume=volume, truth=truth, atlases=atlases)


@pytest.fixture
def copies(library):
    """Two atlases that are the target itself, stored in other ways."""
    image = slicer.util.arrayFromVolume(library.volume)
    return [labelled(image, library.truth, (1, 1, 1), ORGANS, axes=axes) for axes in ((0, 1, 2), (2, 1, 0))]


def least_dice(report, library):
    found = (scene.voxels(report.segmentation, name, library.volume) for name in ORGANS)
    return min(scene.dice(each, library.truth == value) for each, value in zip(found, ORGANS.values(), strict=True))


def test_atlases_in_any_orientation_and_under_transforms_are_matched_by_name(logic, library):
    volume, segmentation = library.atlases[0]
    turn = scene.pose((0, 0, 90), (40, -20, 5))
    for node in (library.volume, *library.atlases[1], *library.atlases[2]):
        scene.move(node, turn)
    scene.move(volume, scene.pose((0, 0, 80), (300, 0, 0)))
    segmentation.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    segmentation.GetSegmentation().GetSegment("Liver").SetColor(0.1, 0.2, 0.3)
    segmentation.GetSegmentation().GetSegment("Liver").SetTag("Code", "T-62000")
    statuses = slicer.vtkSlicerSegmentationsModuleLogic
    statuses.SetSegmentStatus(segmentation.GetSegmentation().GetSegment("Liver"), statuses.Completed)
    report = logic.fuse_atlases(library.volume, library.atlases)
    assert least_dice(report, library) > 0.85
    assert (report.notes, column(report.table, "used")) == (["Fused 3 of 3 atlases."], [1, 1, 1])
    content = report.segmentation.GetSegmentation()
    liver = content.GetSegment(scene.id_of(report.segmentation, "Liver"))
    assert (content.GetNumberOfSegments(), liver.GetColor(), liver.HasTag("Code")) == (3, (0.1, 0.2, 0.3), True)
    assert statuses.GetSegmentStatus(liver) != statuses.Completed
    assert report.segmentation.GetTransformNodeID() == library.volume.GetTransformNodeID()


def test_registered_atlases_are_placed_by_their_transforms_and_the_result_can_be_painted(logic, library, copies):
    for node in copies[1]:
        scene.move(node, scene.pose((0, 0, 0), (-7, 0, 0)))
    copies[1][0].SetOrigin(7, 0, 0)
    layers = (copies[1][1].GetSegmentation().GetSegment(name).GetRepresentation("Binary labelmap") for name in ORGANS)
    for layer in layers:
        layer.SetOrigin(7, 0, 0)
    report = logic.fuse_atlases(library.volume, copies, **VOTE)
    assert least_dice(report, library) == 1
    stroke = np.zeros(library.truth.shape, bool)
    stroke[1:3, 1:3] = True
    scene.paint(scene.editor_logic(report.segmentation, library.volume), "Cortex", stroke)
    assert (scene.voxels(report.segmentation, "Cortex", library.volume) == stroke | (library.truth == 2)).all()
    assert (scene.voxels(report.segmentation, "Liver", library.volume) == (library.truth == 1)).all()


def test_an_atlas_lends_its_groups_which_are_filled_and_are_no_labels(logic, library, copies):
    segmentation = copies[1][1]
    logic.add_group(segmentation, "Kidney", ["Cortex", "Medulla"])
    logic.configure_segment(segmentation, "Kidney", smoothness=0.5, star="straight")
    editor = scene.editor_logic(segmentation, copies[1][0])
    editor.GetSegmentEditorNode().SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)
    scene.paint(editor, "Kidney", library.truth.T > 1)
    report = logic.fuse_atlases(library.volume, copies, registration="none")
    node = report.segmentation
    cortex, medulla, kidney = (scene.voxels(node, name, library.volume) for name in ("Cortex", "Medulla", "Kidney"))
    assert (kidney == cortex | medulla).all()
    assert least_dice(report, library) > 0.95
    assert Settings.of(node).row(scene.id_of(node, "Kidney")).smoothness == 0.5
    assert report.notes[1:] == ["Star shapes do not apply to atlases."]


def test_another_segmentations_label_model_reaches_the_solver(logic, library, copies):
    model = scene.segmentation_of(library.volume, liver=library.truth == 1)
    logic.configure_segment(model, "liver", bias=-100)
    shifted = labelled(slicer.util.arrayFromVolume(library.volume), np.roll(library.truth, 3, 0), (1, 1, 1), ORGANS)
    plain, biased = (
        logic.fuse_atlases(library.volume, [copies[0], shifted], hierarchy=h, **VOTE) for h in (None, model)
    )
    sizes = [scene.voxels(report.segmentation, "Liver", library.volume).sum() for report in (plain, biased)]
    assert sizes[1] <= ((library.truth == 1) & np.roll(library.truth == 1, 3, 0)).sum()
    assert biased.segmentation.GetSegmentation().GetNumberOfSegments() == 3
    logic.configure_segment(model, "liver", bias=100)
    grown = logic.fuse_atlases(library.volume, [copies[0], shifted], hierarchy=model, **VOTE)
    assert scene.voxels(grown.segmentation, "Liver", library.volume).sum() > sizes[1] + 500


def test_a_union_that_is_not_known_as_a_group_is_left_out(logic, library):
    masks = {name: library.truth == value for name, value in ORGANS.items()}
    atlas = scene.segmentation_of(library.volume, All=library.truth > 0, **masks)
    report = logic.fuse_atlases(library.volume, [atlas], hierarchy=atlas, **VOTE)
    assert list(scene.contents(report.segmentation, library.volume)) == list(ORGANS)
    assert (least_dice(report, library), report.notes[-1].endswith("left out: All.")) == (1, True)


def test_notes_name_what_is_left_out(logic, library, copies):
    noise = np.random.default_rng(0).random(library.truth.shape)
    stranger = labelled(noise, library.truth, (1, 1, 1), ORGANS, "Noise")
    copies[1][1].GetSegmentation().RemoveSegment("Cortex")
    for _volume, segmentation in (*copies, stranger):
        segmentation.GetDisplayNode().SetSegmentVisibility("Medulla", False)
    report = logic.fuse_atlases(library.volume, [*copies, stranger], registration="affine")
    text = "\n".join(report.notes)
    assert "Hidden in every atlas, so left out: Medulla." in text
    assert "Atlas 'Scan labels' has no label 'Cortex', and so" in text
    assert "Atlas 'Noise labels' could not be registered" in text
    assert [row["used"] for row in report.rows] == [1, 1, 0]


def test_a_segmentation_alone_finds_its_volume_unless_that_is_ambiguous(logic, library, copies):
    for _volume, segmentation in copies:
        segmentation.RemoveNodeReferenceIDs(segmentation.GetReferenceImageGeometryReferenceRole())  # as from a file
    assert least_dice(logic.fuse_atlases(library.volume, [copies[1][1]], **VOTE), library) == 1
    with pytest.raises(InputError, match="Choose the volume that 'Scan labels' labels"):
        logic.fuse_atlases(library.volume, [copies[0][1]])


def test_channels(logic, library, copies):
    second = volume_of(-slicer.util.arrayFromVolume(library.volume), (1, 1, 1))
    with pytest.raises(InputError, match=r"'Scan labels'.* 1 channel"):
        logic.fuse_atlases([library.volume, second], copies)
    logic.configure(copies[0][1], channels=[second])
    atlases = [copies[0][1], (copies[1][0], second, copies[1][1])]
    assert least_dice(logic.fuse_atlases([library.volume, second], atlases, **VOTE), library) == 1


def test_bad_input_and_a_changed_scene_add_nothing(logic, library, copies):
    empty = scene.segmentation_of(library.volume)
    before = scene.node_ids()
    for atlases, options, cause in [
        ([], {}, "at least one atlas"),
        ([library.volume], {}, "a segmentation"),
        ([(None, empty)], {}, "a volume"),
        ([empty], {}, "0 differently named"),
        ([*copies, empty], {}, "no segment to use"),
        (copies, {"fusion": "best"}, "fusion is"),
        (copies, {"hierarchy": "Kidney"}, "a segmentation"),
    ]:
        with pytest.raises(InputError, match=cause):
            logic.fuse_atlases(library.volume, atlases, **options)
    with pytest.raises(WorkerError, match="scene changed"):
        logic.fuse_atlases(library.volume, copies, progress=lambda _: copies[0][0].SetOrigin(1, 0, 0), **VOTE)
    assert scene.node_ids() == before
