import math

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage, spatial, stats

from support.scenes import ball
from voxelflow import InputError, compare
from voxelflow.measures.comparison import coefficient_of_variation


def blobs(shape, seed):
    return np.digitize(
        stats.zscore(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2), None), [0, 1]
    )


@pytest.mark.parametrize("seed", range(6))
def test_figures_agree_with_simpleitk_and_with_brute_force(seed):
    shape = (40, 30) if seed % 2 else (10, 14, 16)
    spacing = np.random.default_rng(seed).uniform(0.5, 3, len(shape))
    maps = blobs(shape, seed), blobs(shape, seed + 10)
    result = compare(*maps, spacing=spacing)
    assert list(result.labels) == [1, 2]
    for value, figures in result.labels.items():
        masks = [labels == value for labels in maps]
        placed = [sitk.GetImageFromArray(mask.astype(np.uint8)) for mask in masks]
        for image in placed:
            image.SetSpacing(spacing[::-1])
        overlap, farthest = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
        overlap.Execute(*placed)
        farthest.Execute(*placed)
        assert figures.dice == pytest.approx(overlap.GetDiceCoefficient())
        assert figures.hausdorff == pytest.approx(farthest.GetHausdorffDistance(), rel=1e-5)
        assert figures.coefficient_of_variation == pytest.approx(abs(overlap.GetVolumeSimilarity()) / 2**0.5)
        assert figures.volume == pytest.approx(masks[0].sum() * spacing.prod())
        assert figures.volume_difference == pytest.approx(abs(masks[0].sum() / masks[1].sum() - 1))
        between = spatial.distance.cdist(
            *(np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in masks)
        )
        assert figures.modified_hausdorff == pytest.approx(max(between.min(axis).mean() for axis in (0, 1)))
        assert figures.hausdorff_95 == pytest.approx(max(np.percentile(between.min(axis), 95) for axis in (0, 1)))


def test_a_cavity_counts_in_the_hausdorff_distance():
    solid = ball((21,) * 3, 10, 9)
    assert compare(solid, solid & ~ball((21,) * 3, 10, 5)).labels[1].hausdorff == 5


def test_a_single_slice_is_measured_as_a_picture():
    maps = blobs((30, 30), 0), blobs((30, 30), 1)
    assert compare(*(labels[None] for labels in maps)).rows == compare(*maps).rows


def test_equal_and_missing_labels():
    result = compare([[70000, 70000, 0, 2]], [[70000, 70000, 3, 0]])
    same, extra, missed = (result.labels[value] for value in (70000, 2, 3))
    assert (same.dice, same.hausdorff, same.modified_hausdorff, same.volume_difference) == (1, 0, 0, 0)
    assert (extra.dice, missed.dice, missed.volume_difference) == (0, 0, 1)
    assert all(map(math.isnan, (extra.hausdorff, missed.hausdorff_95, extra.volume_difference)))
    assert [hint[:15] for hint in result.hints] == ["Label 2 is not ", "Label 3 is only"]


def test_the_coefficient_of_variation():
    assert coefficient_of_variation([70, 72, 77]) == pytest.approx(stats.variation([70, 72, 77], ddof=1))
    with pytest.raises(InputError, match="two or more"):
        coefficient_of_variation([70])


@pytest.mark.parametrize(
    ("labels", "message"),
    [([[1, 0, 0]], "same grid"), ([[0.5, 1]], "whole numbers"), ([[np.nan, 1]], "whole"), ([[0, 0]], "nothing to")],
)
def test_bad_input_is_named(labels, message):
    with pytest.raises(InputError, match=message):
        compare(labels, [[0, 0]])
