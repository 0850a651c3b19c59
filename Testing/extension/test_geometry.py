"""Results land in the right voxels. Slicer's own export is the judge."""

import numpy as np
import pytest
import slicer
import vtk
from scipy import ndimage

from support.slicer_scene import (
    add_node,
    contents,
    dice,
    editor_logic,
    move,
    paint,
    pose,
    segmentation_of,
    set_geometry,
    voxels,
)
from voxelflow import InputError

K, J, I = np.indices((20, 36, 44))  # noqa: E741
BRICK = (abs(K - 8) < 4) & (abs(J - 21) < 7) & (abs(I - 16) < 9)
IMAGE = (100 * BRICK + np.random.default_rng(0).normal(0, 5, BRICK.shape)).astype(np.int16)
SHELL = ndimage.binary_dilation(BRICK, iterations=5) & ~ndimage.binary_dilation(BRICK, iterations=3)
STROKES = {"Brick": ndimage.binary_erosion(BRICK, iterations=2), "Air": SHELL}


OBLIQUE = pose((20, -35, 50), (7, -90, 13), (0.8, -1.1, 1.6))


@pytest.fixture
def volume():
    return slicer.util.addVolumeFromArray(IMAGE, OBLIQUE)


def test_an_oblique_volume_under_a_transform(logic, volume):
    move(volume, pose((5, 60, 0), (30, 0, -8)))
    segmentation = segmentation_of(volume, **STROKES)
    slicer.util.addVolumeFromArray(IMAGE[::-1].copy(), OBLIQUE, "loaded last")
    logic.segment(volume, segmentation)
    assert dice(voxels(segmentation, "Brick", volume), BRICK) > 0.99


def test_volume_and_segmentation_under_different_transforms(logic, volume):
    ours, theirs = move(volume, pose((5, 60, 0), (30, 0, -8))), pose((0, 10, 80), (0, 4, 9))
    twin = slicer.util.addVolumeFromArray(IMAGE * 0, np.linalg.inv(theirs) @ ours @ OBLIQUE)
    move(twin, theirs)
    segmentation = segmentation_of(twin, **STROKES)
    logic.segment(volume, segmentation)
    assert dice(voxels(segmentation, "Brick", twin), BRICK) > 0.99


def test_a_warped_volume(logic):
    flat = slicer.util.addVolumeFromArray(IMAGE * 0)
    volume = slicer.util.addVolumeFromArray(np.roll(IMAGE, -4, axis=2))
    corners, warp = np.indices((2, 2, 2)).reshape(3, -1).T * 50.0, vtk.vtkThinPlateSplineTransform()
    for setter, points in (
        (warp.SetSourceLandmarks, corners),
        (warp.SetTargetLandmarks, corners + np.array([4, 0, 0])),
    ):
        landmarks = vtk.vtkPoints()
        for point in points:
            landmarks.InsertNextPoint(point)
        setter(landmarks)
    warp.SetBasisToR()
    transform = add_node("Transform")
    transform.SetAndObserveTransformToParent(warp)
    volume.SetAndObserveTransformNodeID(transform.GetID())
    segmentation = segmentation_of(flat, **STROKES)
    logic.segment(volume, segmentation)
    assert dice(voxels(segmentation, "Brick", flat), BRICK) > 0.99


@pytest.mark.parametrize(
    ("change", "extent", "least"),
    [
        (pose((0, 0, 0), (-0.25,) * 3, (0.5,) * 3), (0, 87, 0, 71, 0, 39), 0.97),
        (pose((0, 0, 0), (10, -3, 2)), (-14, 40, 5, 50, -9, 15), 0.99),
        (pose((0, 0, 30), (15, -15, 0), (0.7, 0.7, 1)), (-20, 70, -10, 90, 0, 19), 0.94),
    ],
    ids=["oversampled", "shifted and larger", "rotated"],
)
def test_a_segmentation_on_another_grid(logic, volume, change, extent, least):
    segmentation = segmentation_of(volume, **STROKES)
    set_geometry(segmentation, OBLIQUE @ change, extent)
    logic.segment(volume, segmentation)
    found = voxels(segmentation, "Brick", volume)
    assert dice(found, BRICK) > least
    assert ndimage.center_of_mass(found) == pytest.approx(ndimage.center_of_mass(BRICK), abs=0.2)


def test_a_segmentation_with_no_geometry_takes_the_volumes(logic, volume):
    segmentation = segmentation_of(volume, **STROKES)
    segmentation.GetSegmentation().SetConversionParameter("Reference image geometry", "")
    logic.segment(volume, segmentation)
    assert dice(voxels(segmentation, "Brick", volume), BRICK) > 0.99


def test_every_component_of_a_vector_volume_counts(logic, volume):
    colours = np.stack([np.full_like(IMAGE, 7), np.full_like(IMAGE, 9), IMAGE], axis=-1)
    vector = slicer.util.addVolumeFromArray(colours, OBLIQUE, nodeClassName="vtkMRMLVectorVolumeNode")
    segmentation = segmentation_of(volume, **STROKES)
    logic.segment(vector, segmentation)
    assert dice(voxels(segmentation, "Brick", volume), BRICK) > 0.99


def test_a_volume_of_one_slice(logic):
    volume = slicer.util.addVolumeFromArray(IMAGE[8:9], OBLIQUE)
    segmentation = segmentation_of(volume, **{name: mask[8:9] for name, mask in STROKES.items()})
    logic.segment(volume, segmentation)
    assert dice(voxels(segmentation, "Brick", volume), BRICK[8:9]) > 0.98


def test_a_volume_somewhere_else_is_refused(logic, volume):
    segmentation = segmentation_of(volume, **STROKES)
    move(volume, pose((0, 0, 0), (900, 0, 0)))
    with pytest.raises(InputError, match="lies outside the segmentation"):
        logic.segment(volume, segmentation)


def test_a_transformed_region_of_interest_is_filled_exactly(logic, volume):
    world = move(volume, pose((5, 60, 0), (30, 0, -8))) @ OBLIQUE
    segmentation, roi = segmentation_of(volume, **STROKES), add_node("MarkupsROI")
    logic.configure(segmentation, roi=roi)
    with pytest.raises(InputError, match="holds no voxels"):
        logic.segment(volume, segmentation)
    placement = pose((0, 0, 25), (world @ [14, 20, 8, 1])[:3], (1.2, 1.2, 1.2))
    roi.SetCenter(0, 0, 0)
    roi.SetSize(17, 23, 19)
    move(roi, placement)
    logic.segment(volume, segmentation)
    local = np.stack([I, J, K, np.ones_like(I)], -1) @ (np.linalg.inv(placement) @ world).T
    inside = (abs(local[..., :3]) < np.array([17, 23, 19]) / 2).all(-1)
    filled = voxels(segmentation, "Brick", volume) | voxels(segmentation, "Air", volume)
    assert np.array_equal(filled, inside | STROKES["Brick"] | SHELL)


def test_a_transformed_star_centre_lands_on_its_voxel(logic):
    volume = slicer.util.addVolumeFromArray(IMAGE, OBLIQUE)
    world = move(volume, pose((5, 60, 0), (30, 0, -8))) @ OBLIQUE
    hole = (abs(K - 8) < 2) & (abs(J - 21) < 3) & (abs(I - 20) < 2)
    slicer.util.updateVolumeFromArray(volume, IMAGE * ~hole)
    strokes = {
        "Brick": STROKES["Brick"] & ~ndimage.binary_dilation(hole),
        "Air": SHELL | (hole & (I == 20) & (J == 21)),
    }
    strokes["Brick"] &= I < 18
    plain, starred = (segmentation_of(volume, **strokes) for _ in range(2))
    center = add_node("MarkupsFiducial")
    center.AddControlPoint((np.linalg.inv(move(center, pose((70, 0, 9), (5, 5, 50)))) @ world @ [12, 21, 8, 1])[:3])
    logic.configure_segment(starred, "Brick", center=center)
    for segmentation in (plain, starred):
        logic.segment(volume, segmentation, smoothness=0.2)
    behind_the_hole = 8, 21, 23
    assert voxels(plain, "Brick", volume)[behind_the_hole]
    assert not voxels(starred, "Brick", volume)[behind_the_hole]
    assert voxels(starred, "Brick", volume)[BRICK & (I < 18)].mean() > 0.98

    center.SetNthControlPointPositionWorld(0, 999, 0, 0)
    with pytest.raises(InputError, match="lies outside"):
        logic.segment(volume, starred)


def load(folder, volume, segmentation):
    volume_node = slicer.modules.volumes.logic().AddArchetypeVolume(str(folder / volume), "scan", 0)
    return volume_node, slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(folder / segmentation))


@pytest.mark.parametrize("name", ["Segmentation.seg.nrrd", "SegmentationOverlapping.seg.nrrd"])
def test_regrowing_lungs_in_a_users_file_leaves_its_other_segments(logic, shared_data, name):
    volume, segmentation = load(shared_data / "slicer_files/slicerio_ctchest", "CTChest4.nrrd", name)
    lungs = {lung: voxels(segmentation, lung, volume) for lung in ("right lung", "left lung")}
    before, either = contents(segmentation, volume), np.any(list(lungs.values()), 0)
    around = ndimage.binary_dilation(either, iterations=4) & ~ndimage.binary_dilation(either, iterations=2)
    segmentation.GetSegmentation().AddEmptySegment("rest", "rest")
    editor = editor_logic(segmentation, volume)
    editor.GetSegmentEditorNode().SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)
    paint(editor, "rest", around)
    for lung, mask in lungs.items():
        paint(editor, lung, mask & ~(ndimage.binary_erosion(mask) & (np.indices(mask.shape)[0] % 3 == 0)), erase=True)
    logic.segment(volume, segmentation, segments=[*lungs, "rest"])
    after = contents(segmentation, volume)
    assert all(dice(voxels(segmentation, lung, volume), mask) > 0.9 for lung, mask in lungs.items())
    assert all(after[other] == before[other] for other in before.keys() - lungs.keys())


@pytest.mark.parametrize("name", ["Bladder_Union_PTV", "Bladder_Intersect_PTV_ApplyTransform", "Expanded_5_5_5_Rectum"])
def test_refining_old_files_on_other_grids_stays_near_their_outlines(logic, shared_data, name):
    folder = shared_data / "slicer_files/slicerrt_prostate"
    volume, segmentation = load(folder, "EclipseProstate_Dose.nrrd", f"EclipseProstate_{name}.seg.nrrd")
    segment = segmentation.GetSegmentation().GetNthSegment(0).GetName()
    before = voxels(segmentation, segment, volume)
    logic.refine(volume, segmentation, distance=3)
    after = voxels(segmentation, segment, volume)
    assert (after != before).any()
    assert after[ndimage.binary_erosion(before, iterations=3)].all()
    assert ndimage.binary_dilation(before, iterations=3)[after].all()


def test_a_dicom_series_with_labels_from_another_program(logic, shared_data):
    volume, segmentation = load(shared_data / "slicer_files/dcmqi_ct_3slice", "dicom/01.dcm", "liver_seg.nrrd")
    segment = segmentation.GetSegmentation().GetNthSegment(0).GetName()
    before = voxels(segmentation, segment, volume)
    logic.refine(volume, segmentation)
    assert 0.93 < dice(voxels(segmentation, segment, volume), before) < 1


def test_a_dicom_head_from_strokes_on_a_few_slices(logic, shared_data):
    file = shared_data / "slicer_files/slicer_cthead_dicom/dicom/CTHead1.dcm"
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(file), "head", 0)
    image = slicer.util.arrayFromVolume(volume)
    drawn = np.indices(image.shape)[0] % 15 == 5
    segmentation = segmentation_of(volume, Head=drawn & (image > 900), Air=drawn & (image < 200))
    logic.segment(volume, segmentation)
    assert dice(voxels(segmentation, "Head", volume), image > 500) > 0.9
