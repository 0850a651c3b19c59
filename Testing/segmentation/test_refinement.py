import numpy as np
import pytest
from scipy import ndimage

from support.problems import dice
from support.scenes import two_organs
from voxelflow import Group, InputError, refine


@pytest.fixture(scope="module")
def scene():
    return two_organs()


@pytest.mark.parametrize("plane", [np.s_[:], np.s_[18]])
def test_shifted_segments_snap_to_the_image(scene, plane):
    scene = scene._make(volume[plane] for volume in scene)
    shifted = np.roll(scene.truth, 2, -2)
    assert scene.worst_dice(shifted) < 0.9
    assert scene.worst_dice(refine(scene.image, shifted, distance=3).labels) > 0.96


@pytest.mark.parametrize("distance", [0.4, 1.5, 3])
def test_no_outline_moves_farther_than_the_distance_or_one_voxel(scene, distance):
    shifted, spacing = np.roll(scene.truth, 5, 1), (2, 1, 0.5)
    refined = refine(scene.image, shifted, spacing=spacing, distance=distance).labels
    for value in range(3):
        assert ndimage.distance_transform_edt(shifted != value, spacing)[refined == value].max() <= max(distance, 0.5)
    assert (refined != shifted).any()


def test_outlines_move_on_coarse_voxels_by_default(scene):
    swollen = ndimage.binary_dilation(scene.truth == 1)
    assert dice(swollen, scene.truth == 1) < 0.91
    assert dice(refine(scene.image, swollen, spacing=(5, 5, 5)).labels == 1, scene.truth == 1) > 0.96


def test_small_pieces_and_masked_voxels_stay(scene):
    given, mask = np.roll(scene.truth, 2, 1), np.indices(scene.truth.shape)[0] < 20
    given[3, 3, 3] = 7
    refined = refine(scene.image, given, mask=mask).labels
    assert refined[3, 3, 3] == 7
    assert np.array_equal(refined[~mask], given[~mask])


def test_there_must_be_something_to_refine(scene):
    with pytest.raises(InputError, match="nothing to refine"):
        refine(scene.image, 0 * scene.truth)


def test_a_snug_mask_does_not_hold_the_outline(scene):
    swollen = ndimage.binary_dilation(scene.truth == 1, iterations=2)
    assert dice(refine(scene.image, swollen, mask=swollen).labels == 1, scene.truth == 1) > 0.97


def test_an_absent_group_member_is_not_the_background(scene):
    result = refine(scene.image, np.roll(scene.truth, 2, 1), groups=[Group([1, 3], 3, star="straight")])
    assert scene.worst_dice(result.labels) > 0.95
