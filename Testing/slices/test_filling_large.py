"""Contours that are large enough to move on coarser pixels."""

import numpy as np
import pytest
from scipy import ndimage

from support.stacks import dice, every, tube
from voxelflow import InputError, fill_between_slices

UNIT, Z = (1, 1, 1), np.arange(31)
LARGE = tube(70, 70 + Z / 2, 45 + Z / 3, (31, 141, 163))


def noisy(values):
    return np.random.default_rng(0).normal(values, 0.15)


@pytest.mark.parametrize("axis", [0, 2])
def test_large_contours_are_filled_to_the_pixel(axis):
    truth = np.moveaxis(LARGE, 0, axis)
    for image in (None, noisy(truth)):
        wrong = np.moveaxis(fill_between_slices(every(10, truth, axis), image, spacing=UNIT) != truth, axis, 0)
        square = np.ones((1, 3, 3))
        assert not wrong[ndimage.binary_erosion(LARGE, square) | ~ndimage.binary_dilation(LARGE, square)].any()
        assert wrong.sum() < (0.01 if image is None else 0.001) * truth.sum()


@pytest.mark.parametrize("thread", [np.s_[:, 70, 75], np.s_[:, 20, 25]], ids=["hole", "vessel"])
def test_a_thread_of_one_pixel_survives_beside_a_large_contour(thread):
    truth = tube(70, 70 + 0 * Z, 45, LARGE.shape)
    truth[thread] ^= True
    assert np.array_equal(fill_between_slices(every(10, truth), spacing=UNIT)[thread], truth[thread])


@pytest.mark.parametrize(("radius", "row_step"), [(1.5, 1), (3, 1), (9, 3)])
def test_a_large_contour_does_not_wear_away_a_small_one_beside_it(radius, row_step):
    small = tube(14, 14 + 0.8 * Z, radius, LARGE.shape)
    small, both = small[:, ::row_step], (small | tube(84, 98 + 0 * Z, 56, LARGE.shape))[:, ::row_step]
    alone, beside = (fill_between_slices(every(10, truth), spacing=(1, row_step, 1)) for truth in (small, both))
    assert dice(beside & ndimage.binary_dilation(small, iterations=2), small) > dice(alone, small) - 0.03


def test_a_wide_bend_between_two_contours_is_not_cut_flat():
    z = np.arange(151)
    truth = tube(40, np.where(z <= 90, 145 + 100 * np.cos((z - 45) / 25), 122 + (z - 90) * 2.3), 25, (151, 80, 300))
    filled = fill_between_slices(every(30, truth), noisy(truth), spacing=UNIT)
    assert dice(filled[45], truth[45]) > 0.98


def test_one_long_gap_is_refused_where_many_short_ones_fit():
    keywords = {"spacing": (1, 1, 1), "memory_limit": 0.016, "threads": 1, "smoothness": 0}
    truth = tube(70, 70 + np.zeros(31), 45, (31, 141, 163))
    assert fill_between_slices(every(5, truth), truth, **keywords)[17].any()
    with pytest.raises(InputError, match="memory"):
        fill_between_slices(every(30, truth), truth, **keywords)
