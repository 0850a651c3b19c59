"""Comparison and the best-contrast combination from the console."""

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicer

import voxelflow
from support import inversion
from support import slicer_scene as scene
from support.labelled_scans import column, labelled, volume_of
from support.scenes import ball
from voxelflow import InputError
from VoxelFlowSlicer.scene.grid import Grid
from VoxelFlowSlicer.scene.sequences import add_sequence, shown

SHAPE, SPACING = (20, 30, 34), (2.0, 1.0, 0.5)
BALLS = {"A": ball(SHAPE, (9, 14, 12), 6), "B": ball(SHAPE, (10, 15, 20), 8), "=C": ball(SHAPE, (4, 5, 5), 3)}
CHANNELS, TISSUES = (array[..., None, :, :] for array in inversion.inversion_series())
PAINTED = {"Gray": inversion.GRAY, "White": inversion.WHITE}


def oracle(first, second):
    images = [sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in (first, second)]
    for image in images:
        image.SetSpacing(SPACING[::-1])
    distance = sitk.HausdorffDistanceImageFilter()
    distance.Execute(*images)
    return scene.dice(first, second), distance.GetHausdorffDistance(), first.sum() / 1000


def test_overlapping_segments_are_compared_whole_by_name_and_position(logic, tmp_path):
    moved = {name: np.roll(mask, (1, 2), (0, 2)) for name, mask in BALLS.items()}
    reference = scene.segmentation_of(volume_of(np.zeros(SHAPE), SPACING), **BALLS)
    scene.set_geometry(reference, np.diag([*SPACING[::-1], 1]), (8, 20, 8, 20, 6, 12))  # cropped through the segments
    turned = volume_of(np.zeros(SHAPE), SPACING, axes=(2, 1, 0))
    ours = scene.segmentation_of(turned, b=BALLS["B"].T, a=BALLS["A"].T, D=BALLS["A"].T)
    scene.move(ours, scene.pose((0, 0, 0), (1, 0, 2)))
    report = logic.compare(ours, reference)
    assert column(report.table, "name") == ["A", "B", "=C", "D"]
    for row, name in zip(report.rows, "AB", strict=False):
        assert (row["dice"], row["hd_mm"], row["volume_ml"]) == pytest.approx(oracle(moved[name], BALLS[name]))
    assert (column(report.table, "dice")[2:], report.notes[0][-7:]) == ([0, 0], " =C, D.")
    report.save(tmp_path / "table.csv")
    assert "\n'=C,0,0," in (tmp_path / "table.csv").read_text("utf-8")


def test_a_table_survives_the_scene_whatever_its_segments_are_called(logic, tmp_path):
    names, volume = ['a\t"b" c', "#5 rib", "two\nlines", " "], volume_of(np.zeros(SHAPE), SPACING)
    masks = {name: ball(SHAPE, (9, 14, 12), radius) for radius, name in enumerate(names, 2)}
    report = logic.compare(*(scene.segmentation_of(volume, **masks) for _ in range(2)))
    assert [row["name"] for row in report.rows] == names
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        slicer.mrmlScene.RemoveNode(node)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    (table,) = slicer.util.getNodesByClass("vtkMRMLTableNode")
    assert [name.strip() for name in column(table, "name")] == ["a ”b” c", "\uff035 rib", "two lines", ""]
    assert column(table, "volume_ml") == pytest.approx([mask.sum() / 1000 for mask in masks.values()])


def test_a_reference_without_a_geometry_lends_that_of_its_labelmaps(logic):
    volume = volume_of(np.zeros(SHAPE), SPACING)
    ours, reference = (scene.segmentation_of(volume, A=BALLS[name]) for name in "AB")
    reference.GetSegmentation().SetConversionParameter("Reference image geometry", "")
    (row,) = logic.compare(ours, reference).rows
    assert (row["dice"], row["hd_mm"], row["volume_ml"]) == pytest.approx(oracle(BALLS["A"], BALLS["B"]))


def test_what_cannot_be_compared(logic):
    volume = volume_of(np.zeros(SHAPE), SPACING)
    one, far, twice = (scene.segmentation_of(volume, **masks) for masks in (BALLS, BALLS, {"a": BALLS["A"]} | BALLS))
    empty = [scene.segmentation_of(volume), scene.segmentation_of(volume)]
    scene.move(far, scene.pose((0, 0, 0), (1e4, 1e4, 1e4)))
    for pair, cause in [
        ((one, None), "a segmentation"),
        ((one, one), "two different"),
        ((one, far), "too far apart"),
        ((twice, one), "rename all but one"),
        (empty, "nothing to compare"),
    ]:
        with pytest.raises(InputError, match=cause):
            logic.compare(*pair)


@pytest.mark.parametrize("kind", ["volumes", "vector", "sequence"])
def test_every_kind_of_series_gets_the_librarys_weights(logic, kind):
    first, segmentation = labelled(CHANNELS[0], TISSUES, (1, 1, 1), PAINTED)
    if kind == "volumes":
        series = [first, *(volume_of(channel, (1, 1, 1), flipped=(1,)) for channel in CHANNELS[1:])]
    elif kind == "vector":
        series = slicer.util.addVolumeFromArray(np.stack(CHANNELS, -1), nodeClassName="vtkMRMLVectorVolumeNode")
    else:
        series = shown(add_sequence(CHANNELS, Grid(first), "Series", "time"))
        scene.move(series, scene.pose((0, 0, 30), (4, 5, 6)))
        segmentation.SetAndObserveTransformNodeID(series.GetTransformNodeID())
    report = logic.combine_channels(series, segmentation)
    expected = voxelflow.combine_channels(CHANNELS, TISSUES, tissues=list(PAINTED.values()))
    assert column(report.table, "weight")[:8] == pytest.approx(expected.weights, rel=5e-4)
    assert column(report.table, "cnr")[8:] == pytest.approx([expected.uniform_cnr, expected.cnr], rel=5e-4)
    assert slicer.util.arrayFromVolume(report.volume) == pytest.approx(expected.image, abs=1e-6)
    assert report.volume.GetTransformNodeID() == segmentation.GetTransformNodeID()


def test_tissues_and_noise_are_chosen_by_name(logic):
    first, segmentation = labelled(CHANNELS[0], TISSUES, (1, 1, 1), PAINTED | {"Air": inversion.AIR, "None": 9})
    series = [first, volume_of(CHANNELS[7][:, :90], (1, 1, 1))]
    report = logic.combine_channels(series, segmentation, "White", "Gray", noise="Air")
    image = slicer.util.arrayFromVolume(report.volume)
    white, gray, air = (image[:, :90][TISSUES[:, :90] == n] for n in (inversion.WHITE, inversion.GRAY, inversion.AIR))
    assert report.rows[-1]["cnr"] == pytest.approx((white.mean() - gray.mean()) / air.std(), 0.01)
    assert (image[:, 90:].any(), "has no data" in report.notes[-1]) == (False, True)
    for arguments, cause in [
        ((series, segmentation), "choose which"),
        ((series, segmentation, "Gray", "Gray"), "choose which"),
        ((series, segmentation, "Gray", "None"), "more voxels of 'None'"),
        (([first, first], segmentation, "Gray", "White"), "only one channel"),
    ]:
        with pytest.raises(InputError, match=cause):
            logic.combine_channels(*arguments)
