"""Interpolating volume nodes from the console."""

import numpy as np
import pytest
import slicer
import vtk

import voxelflow
from SliceInterpLib import interpolation, sample
from support.slicer_scene import add_node, contents, dice, move, node_ids, pose, segmentation_of, voxels
from voxelflow import InputError
from VoxelFlowSlicer.errors import WorkerError
from VoxelFlowSlicer.scene.grid import matrix_from, set_voxels

array = slicer.util.arrayFromVolume
SCAN, TRUTH = sample.scan()[:6], sample.truth()[:6]
THIN_TRUTH = sample.truth(1)[:21]
THICK = np.diag([1.0, 1, 4, 1])


def put_under_warp(volume, shifts, spacing):
    field, warp = vtk.vtkImageData(), slicer.vtkOrientedGridTransform()
    set_voxels(field, shifts)
    field.SetSpacing(spacing)
    warp.SetDisplacementGridData(field)
    transform = add_node("GridTransform")
    transform.SetAndObserveTransformToParent(warp)
    volume.SetAndObserveTransformNodeID(transform.GetID())


def world(volume, index):
    """Where Slicer puts the voxel (k, j, i)."""
    point = [0.0] * 3
    volume.TransformPointToWorld((matrix_from(volume.GetIJKToRASMatrix) @ [*index[::-1], 1])[:3], point)
    return point


def test_the_result_is_the_librarys_and_says_that_it_holds_estimates(slices, thick, tmp_path):
    before, fractions = array(thick.volume).copy(), []
    thick.volume.GetDisplayNode().SetAutoWindowLevel(False)
    thick.volume.GetDisplayNode().SetWindowLevel(123, 45)
    result = slices.interpolate(thick.volume, target_spacing=2, progress=fractions.append)
    expected = voxelflow.resample_slices(before, spacing=(4, 1, 1), target_spacing=2, device="cpu").volume
    assert np.array_equal(array(result.volume), expected)
    assert (array(result.volume).dtype, result.volume.GetSpacing(), result.segmentation) == (np.int16, (1, 1, 2), None)
    assert np.array_equal(array(thick.volume), before)
    assert "19 are acquired, and 18 are estimates" in result.notes[0] == result.volume.GetDescription()
    assert (result.volume.GetDisplayNode().GetWindow(), result.volume.GetDisplayNode().GetLevel()) == (123, 45)
    assert fractions == sorted(fractions)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_acquired_slices_stay_where_they_were_on_any_axis_under_a_transform(slices, axis):
    spacing = np.where(np.arange(3) == axis, -4, 1)[::-1]
    volume = slicer.util.addVolumeFromArray(np.moveaxis(SCAN, 0, axis), pose((20, -35, 50), (7, -90, 13), spacing))
    move(volume, pose((5, 60, 0), (30, 0, -8)))
    result = slices.interpolate(volume, segmentation_of(volume, Vessel=np.moveaxis(TRUTH == 2, 0, axis)))
    assert (result.axis, len(result.notes)) == (axis, 1)
    assert np.array_equal(np.moveaxis(array(result.volume), axis, 0)[::4], SCAN)
    corner = np.array([5, 5, 5])
    assert world(result.volume, corner * abs(spacing[::-1])) == pytest.approx(world(volume, corner))
    assert dice(np.moveaxis(voxels(result.segmentation, "Vessel", result.volume), axis, 0), THIN_TRUTH == 2) > 0.93


@pytest.mark.parametrize(
    ("tilt", "options", "even"),
    [(0, {}, True), (0, {"factor": 2}, False), (0.3, {}, False)],
    ids=["plain", "factor", "tilted"],
)
def test_a_series_with_a_doubled_gap_uses_the_real_positions(slices, tilt, options, even):
    """As Slicer's DICOM reader loads it: evenly spaced, under a grid transform that moves each slice home."""
    positions = np.array([0, 4, 8, 16, 20, 24])
    volume = slicer.util.addVolumeFromArray(sample.scan(1)[positions], THICK)
    shifts = np.zeros((6, 2, 2, 3))
    shifts[..., 1:] = np.transpose([tilt * positions, positions - 4 * np.arange(6)])[:, None, None]
    put_under_warp(volume, shifts, (95, 95, 4))
    segmentation = segmentation_of(volume, Vessel=sample.truth(1)[positions] == 2)
    result = slices.interpolate(volume, segmentation, **options)
    _x, sideways, heights = np.transpose([world(result.volume, (k, 0, 0)) for k in range(len(result.acquired))])
    assert heights[result.acquired] == pytest.approx(positions)
    assert sideways == pytest.approx(tilt * heights)
    assert (np.ptp(np.diff(heights)) < 1e-6, result.volume.GetParentTransformNode() is None) == (even, even)
    assert np.array_equal(array(result.volume)[result.acquired], array(volume))
    assert (
        dice(voxels(result.segmentation, "Vessel", result.volume), sample.truth(1)[heights.round().astype(int)] == 2)
        > 0.93
    )
    ramp = np.broadcast_to(positions[:, None, None], (6, 96, 96)).astype(np.float32)
    slicer.util.updateVolumeFromArray(volume, ramp)
    assert array(slices.interpolate(volume, method="cubic", **options).volume)[:, 0, 0] == pytest.approx(
        heights, abs=1e-4
    )


def test_overlapping_hidden_and_empty_segments_are_carried_along(slices, tmp_path):
    volume = slicer.util.addVolumeFromArray(SCAN, THICK)
    masks = {"Organ": TRUTH == 1, "Both": TRUTH > 0, "Vessel": TRUTH == 2, "Empty": TRUTH > 9}
    segmentation = segmentation_of(volume, **masks)
    segmentation.GetSegmentation().CollapseBinaryLabelmaps(False)
    segmentation.GetDisplayNode().SetSegmentVisibility("Both", False)
    segmentation.GetSegmentation().GetSegment("Organ").SetColor(0, 1, 0)
    segmentation.GetSegmentation().GetSegment("Organ").SetTag("TerminologyEntry", "liver")
    before = contents(segmentation, volume)
    result = slices.interpolate(volume, segmentation)
    assert contents(segmentation, volume) == before
    assert not result.segmentation.GetDisplayNode().GetSegmentVisibility("Both")

    names = result.volume.GetName(), result.segmentation.GetName()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    thin, carried = map(slicer.util.getNode, names)
    organ, tag = carried.GetSegmentation().GetSegment("Organ"), vtk.reference("")
    assert (organ.GetTag("TerminologyEntry", tag), tag.get(), organ.GetColor()) == (True, "liver", (0, 1, 0))
    assert list(carried.GetSegmentation().GetSegmentIDs()) == list(masks)
    for name, mask in masks.items():
        assert np.array_equal(voxels(carried, name, thin)[::4], mask), name
    assert dice(voxels(carried, "Both", thin), THIN_TRUTH > 0) > 0.93


def test_more_segments_than_a_byte_can_number(slices):
    volume = slicer.util.addVolumeFromArray(np.zeros((2, 15, 20), np.uint8), THICK)
    labels = np.tile(np.arange(1, 301, dtype=np.int16).reshape(15, 20), (2, 1, 1))
    segmentation = add_node("Segmentation")
    labelmap = slicer.util.addVolumeFromArray(labels, THICK, nodeClassName="vtkMRMLLabelMapVolumeNode")
    slicer.modules.segmentations.logic().ImportLabelmapToSegmentationNode(labelmap, segmentation)
    result = slices.interpolate(volume, segmentation)
    last = segmentation.GetSegmentation().GetNthSegmentID(299)
    found = slicer.util.arrayFromSegmentBinaryLabelmap(result.segmentation, last, result.volume)
    assert np.argwhere(found).tolist() == [[k, 14, 19] for k in range(5)]


def test_an_oversampled_segmentation_lands_without_an_offset(slices):
    volume = slicer.util.addVolumeFromArray(SCAN, THICK)
    fine = (TRUTH == 2).repeat(2, 0).repeat(2, 1).repeat(2, 2)
    twin = slicer.util.addVolumeFromArray(fine.astype(np.uint8), THICK @ pose((0, 0, 0), (-0.25,) * 3, (0.5,) * 3))
    result = slices.interpolate(volume, segmentation_of(twin, Vessel=fine))
    assert np.array_equal(voxels(result.segmentation, "Vessel", result.volume)[::4], TRUTH == 2)
    assert "another grid" in result.notes[-1]


def test_a_colour_volume_keeps_its_components(slices):
    colours = np.stack([SCAN, SCAN // 2, 255 - SCAN], -1).astype(np.uint8)
    volume = slicer.util.addVolumeFromArray(colours, THICK, nodeClassName="vtkMRMLVectorVolumeNode")
    thin = slices.interpolate(volume).volume
    assert thin.IsA("vtkMRMLVectorVolumeNode")
    assert np.array_equal(array(thin)[::4], colours)
    assert dice(array(thin)[..., 2] < 80, THIN_TRUTH == 2) > 0.9


def test_the_check_is_the_librarys_and_adds_nothing(slices, thick):
    before, check = node_ids(), slices.check(thick.volume)
    expected = voxelflow.check_interpolation(array(thick.volume), spacing=(4, 1, 1), device="cpu")
    assert (check.errors, check.gain, check.slices) == (expected.errors, expected.gain, expected.slices)
    assert (str(check), node_ids()) == (str(expected), before)
    assert check.gain > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda logic, volume: logic.interpolate(None), "Choose a volume"),
        (lambda logic, volume: logic.interpolate(volume, volume), "Choose a segmentation"),
        (lambda logic, volume: logic.interpolate(volume, axis=3), "axis is 3"),
        (lambda logic, volume: logic.interpolate(volume, spacing=1), "no option 'spacing'"),
        (lambda logic, volume: logic.check(volume, method="best"), "choose one of"),
        (lambda logic, volume: logic.interpolate(volume, memory_limit=1e-6), "memory"),
    ],
)
def test_bad_input_is_named_and_adds_nothing(slices, thick, call, message):
    before = node_ids()
    with pytest.raises(InputError, match=message):
        call(slices, thick.volume)
    assert node_ids() == before


def test_label_maps_empty_volumes_and_single_slices_are_refused(slices):
    labels = slicer.util.addVolumeFromArray(TRUTH, THICK, nodeClassName="vtkMRMLLabelMapVolumeNode")
    single = slicer.util.addVolumeFromArray(SCAN[:1], THICK)
    for volume, message in ((labels, "label map"), (add_node("ScalarVolume"), "no voxels"), (single, "slice")):
        with pytest.raises(InputError, match=message):
            slices.interpolate(volume)


def test_a_changed_input_or_a_failed_write_leaves_no_node(slices, thick, monkeypatch):
    def exhausted(*_arguments):
        raise MemoryError

    before = node_ids()
    with pytest.raises(WorkerError, match="scene changed"):
        slices.interpolate(*thick.nodes, progress=lambda _fraction: thick.volume.SetOrigin(1, 2, 3))
    monkeypatch.setattr(interpolation.segments, "cropped_labelmap", exhausted)
    with pytest.raises(MemoryError):
        slices.interpolate(*thick.nodes)
    assert node_ids() == before


def test_a_users_scan_with_overlapping_segments(slices, shared_data):
    folder = shared_data / "slicer_files/slicerio_ctchest"
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(folder / "CTChest4.nrrd"), "scan", 0)
    path = folder / "SegmentationOverlapping.seg.nrrd"
    segmentation = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    result = slices.interpolate(volume, segmentation, factor=2)
    assert np.array_equal(array(result.volume)[::2], array(volume))
    for name in contents(segmentation, volume):
        assert np.array_equal(voxels(result.segmentation, name, result.volume)[::2], voxels(segmentation, name, volume))


@pytest.mark.parametrize(("shift", "place"), [(0, 1), (4, 48)])
def test_a_warp_that_moves_a_slices_corners_alike_is_kept(slices, shift, place):
    volume = slicer.util.addVolumeFromArray(SCAN, THICK)
    shifts = np.zeros((6, 96, 96, 3))
    shifts[..., 2] = shift * np.arange(6)[:, None, None]
    shifts[2, place : 2 * place - place // 2, place : 2 * place - place // 2, 0] = 0.3
    put_under_warp(volume, shifts, (1, 1, 4))
    result = slices.interpolate(volume, method="linear").volume
    assert world(result, (8, place, place)) == pytest.approx(world(volume, (2, place, place)))
