import itertools

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from voxelflow.cord.areas import cord_areas
from voxelflow.cord.orientation import orientation_of


@pytest.mark.parametrize("degrees", [0, 15, 35])
def test_a_tilted_cylinder_keeps_its_true_areas(degrees):
    spacing, tilt = (2, 0.2, 0.25), np.radians(degrees)
    points = np.indices((9, 160, 120)).T * spacing - (8, 16, 15)
    distance = np.linalg.norm(np.cross(points, [np.cos(tilt), 0.8 * np.sin(tilt), 0.6 * np.sin(tilt)]), axis=-1).T
    rows = cord_areas((distance < 5).astype(int) + (distance < 2.5), spacing=spacing)
    assert [row["position_mm"] for row in rows] == list(range(0, 18, 2))
    for row in rows:
        assert row["angle_degrees"] == pytest.approx(degrees, abs=0.5)
        assert (row["cord_mm2"], row["gray_mm2"]) == pytest.approx((np.pi * 25, np.pi * 6.25), rel=0.025)
        assert row["cord_mm2"] == row["gray_mm2"] + row["white_mm2"]


def rod(slices=12, gap=3, degrees=20):
    z, y, x = np.indices((slices, 200, 60)) * np.reshape([gap, 0.4, 0.4], (3, 1, 1, 1))
    return (np.hypot((y - 8 - z * np.tan(np.radians(degrees))) / 4, (x - 12) / 6) < 1).astype(np.uint8)


def table(labels, gap=3, **keywords):
    rows = cord_areas(labels, spacing=(gap, 0.4, 0.4), **keywords)
    return np.array([row["angle_degrees"] for row in rows]), {r["slice"]: r["doubt"] for r in rows if r["doubt"]}


@pytest.mark.parametrize("gap", [1, 3, 7.5])
@pytest.mark.parametrize(
    ("moved", "flagged"), [([0], [0, 1]), ([1], [0, 1, 2]), ([5], [4, 5, 6]), (range(6, 12), [5, 6])]
)
def test_displaced_slices_are_flagged_and_bend_no_angle(moved, flagged, gap):
    labels = rod(gap=gap)
    labels[moved] = np.roll(labels[moved], 20, 1)
    angles, doubts = table(labels, gap)
    assert angles == pytest.approx(20, abs=1.5)
    assert doubts == dict.fromkeys(flagged, "out of line with a neighbour")


@pytest.mark.parametrize("k", [0, 5])
def test_a_stray_voxel_bends_no_angle(k):
    labels = rod()
    labels[k] = 0
    labels[[k, 8], -1, -1] = 1
    angles, doubts = table(labels)
    assert angles == pytest.approx(20, abs=1.5)
    assert doubts == {8: "cord in several pieces"}


def test_a_steep_angle_joins_the_given_doubts_once():
    _, doubts = table(rod(3, degrees=50), doubts={0: "mine", 1: "steep angle"})
    assert doubts == {0: "mine; steep angle", 1: "steep angle", 2: "steep angle"}


def test_empty_labels_give_no_rows():
    assert cord_areas(np.zeros((3, 4, 5)), spacing=(1, 1, 1)) == []


def test_orientations_agree_with_simpleitk():
    oblique = np.reshape(sitk.VersorTransform((1, 2, 3), 0.5).GetMatrix(), (3, 3))
    for order, signs in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        to_lps = oblique[:, order] * signs
        expected = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(to_lps.ravel().tolist())
        assert orientation_of(np.diag([-1, -1, 1]) @ to_lps * (0.5, 0.5, 9)) == expected[::-1]
