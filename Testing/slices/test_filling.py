import numpy as np
import pytest
from scipy import ndimage

from support.stacks import centres, dice, every, smooth_noise, tube
from voxelflow import Cancelled, InputError, fill_between_slices, fill_segments

UNIT = (1, 1, 1)
Z = np.arange(31)
FORK = np.maximum(Z - 10, 0)
SHAPES = {
    "no overlap": tube(24, 12 + 2.4 * Z, 5),
    "parallel vessels": tube(16, 12 + 1.5 * Z, 5) | tube(31, 12 + 1.5 * Z, 5),
    "one vessel takes the other's place": tube(24, 12 + 1.2 * Z, 4) | tube(24, 28 + 1.2 * Z, 4),
    "opposite directions": tube(10, 12 + 2 * Z, 5) | tube(37, 84 - 2 * Z, 5),
    "branching": tube(24, 48 + FORK, 8) | tube(24, 48 - FORK, 8),
    "hole": tube(24, 30 + Z, 16) & ~tube(24, 30 + Z, 10),
    "cone": tube(24, 48, 3 + Z / 2),
}
LEANING = tube(24, 30 + Z, 9).astype(np.uint8)


def noisy(values, level=0.15):
    return values + np.random.default_rng(0).normal(0, level, values.shape)


@pytest.mark.parametrize("image", ["none", "matching", "noise"])
@pytest.mark.parametrize("name", SHAPES)
def test_shapes_are_rebuilt_in_as_many_pieces_as_they_have(name, image):
    truth = SHAPES[name]
    guide = {"none": None, "matching": noisy(truth), "noise": noisy(0 * truth)}[image]
    filled = fill_between_slices(every(10, truth), guide, spacing=UNIT)
    assert dice(filled, truth) > (0.97 if image == "matching" else 0.9)
    for part in (np.s_[:], 15, 25):
        assert ndimage.label(filled[part])[1] == ndimage.label(truth[part])[1]


def test_the_image_shows_a_swelling_that_the_contours_miss():
    truth = tube(24, 48 + 4 * np.sin(Z * np.pi / 15), 8 + 4 * np.sin(Z * np.pi / 15) ** 2)
    drawn, image = every(15, truth), noisy(truth)
    blind = fill_between_slices(drawn, spacing=UNIT)
    assert dice(fill_between_slices(drawn, image, spacing=UNIT), truth) > 0.97
    assert dice(blind, truth) < 0.85
    assert np.array_equal(fill_between_slices(drawn, image, spacing=UNIT, image_weight=0), blind)
    assert np.array_equal(fill_between_slices(drawn, 0 * image, spacing=UNIT), blind)
    hidden = np.stack([noisy(0 * truth)[::-1] * 1000, image], -1)
    assert dice(fill_between_slices(drawn, hidden, spacing=UNIT, channel_axis=-1), truth) > 0.97


def test_an_outline_that_ignores_the_anatomy_is_not_pulled_by_it():
    truth = tube(24, 48, 12)
    filled = fill_between_slices(every(10, truth), smooth_noise(truth.shape, 3), spacing=UNIT)
    assert dice(filled, truth) > 0.97


def test_a_winding_tube_is_smooth_from_the_side():
    z = np.arange(81)
    truth = tube(24, 48 + 25 * np.sin(z / 20), 9, (81, 48, 96))
    path = centres(fill_between_slices(every(20, truth), spacing=UNIT))[:, 1]
    assert abs(np.diff(path[::4], 2)).max() < 0.6 * abs(np.diff(np.interp(z, z[::20], path[::20])[::4], 2)).max()
    assert abs(path - centres(truth)[:, 1]).max() < 3


@pytest.mark.parametrize("seed", range(10))
def test_what_was_drawn_stays_and_nothing_grows_on_its_own_slices_or_outside_the_mask(seed):
    rng = np.random.default_rng(seed)
    shape, spacing, axis = rng.choice([1, 7, 17, 33], 3), rng.uniform(0.4, 3, 3), seed % 3
    shape[axis] = 14
    image = smooth_noise(shape, seed=seed)
    truth = np.array([3, 0, 900, 70_000], ">u4")[np.digitize(image, [-0.6, 0, 0.8])]
    drawn = sum(every(3 + n, truth * (truth == value), axis, n) for n, value in enumerate((3, 900, 70_000)))
    mask, before = smooth_noise(shape, seed=99) > -1, drawn.copy()
    filled = fill_between_slices(drawn, image, spacing=spacing, axis=axis, mask=mask)
    assert np.array_equal(drawn, before)
    assert np.array_equal(filled[(drawn > 0) | ~mask], drawn[(drawn > 0) | ~mask])
    assert (filled != drawn).any()
    for value in np.unique(drawn[drawn > 0]):
        old, new = (np.moveaxis(labels == value, axis, 0) for labels in (drawn, filled))
        keys = np.flatnonzero(old.any((1, 2)))
        assert np.array_equal(old[keys], new[keys])
        assert not new[: keys[0]].any()
        assert not new[keys[-1] + 1 :].any()


def test_touching_segments_leave_no_seam():
    truth = (tube(24, 30 + Z, 16) + 1 * tube(24, 30 + Z + 3 * np.sin(Z / 5), 8)).astype(np.uint8)
    filled = fill_between_slices(every(6, truth), spacing=UNIT)
    assert filled[tube(24, 30 + Z, 14)].all()
    assert dice(filled == 2, truth == 2) > 0.93


def test_each_segment_has_its_own_slices_and_axis():
    first, second = tube(12, 25 + Z / 2, 8), np.zeros(LEANING.shape, bool)
    second[5:25, 28:42, 10:83] = True
    filled = fill_between_slices(every(10, 1 * first) + every(12, 2 * second, 2, 10), spacing=UNIT)
    assert dice(filled == 1, first) > 0.95
    assert np.array_equal(filled == 2, second)


def test_one_segment_may_be_drawn_on_crossing_slices():
    ball = ((np.indices((41, 41, 41)) - 20) ** 2).sum(0) < 16.5**2
    drawn = every(8, ball, 0, 4) | every(8, ball, 1, 4) | every(16, ball, 2, 4)
    assert dice(fill_between_slices(drawn, spacing=UNIT), ball) > 0.95


@pytest.mark.parametrize("times", [2, 5])
def test_strokes_on_an_oversampled_grid_are_key_slices(times):
    def finer(labels):
        return labels.repeat(times, 0)

    filled = fill_between_slices(finer(every(6, LEANING)), spacing=(1 / times, 1, 1))
    assert dice(filled > 0, finer(LEANING) > 0) > 0.95


def test_a_filled_segment_can_be_continued():
    drawn = LEANING * np.isin(Z, [*range(15), 22, 30])[:, None, None]
    assert dice(fill_between_slices(drawn, spacing=UNIT) > 0, LEANING > 0) > 0.97


def oblique_contours(normal, offsets, spacing=UNIT):
    """A cylinder along `normal`, and what a brush leaves of it on tilted views."""
    normal = np.divide(normal, np.linalg.norm(normal))
    shape = np.rint(np.divide(48, spacing)).astype(int)
    points = np.moveaxis(np.indices(shape), 0, -1) * spacing - 24
    height = points @ normal
    cylinder = (
        (np.linalg.norm(points, axis=-1) ** 2 - height**2 < 11**2) & (height > min(offsets)) & (height < max(offsets))
    )
    near = abs(height[..., None] - offsets).min(-1) <= abs(normal * spacing).max() / 2
    return cylinder, near & (np.linalg.norm(points, axis=-1) ** 2 - height**2 < 11**2)


@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize(
    ("normal", "spacing"), [((1, 0.06, 0), UNIT), ((1, 0.3, 0.2), (2, 1, 1)), ((1, 1, 0), UNIT), ((1, 2, 3), UNIT)]
)
def test_parallel_oblique_contours_are_filled(normal, spacing, axis):
    truth, drawn = oblique_contours(normal, [-12, 0, 12], spacing)
    assert dice(fill_between_slices(drawn, noisy(truth), spacing=spacing, axis=axis), truth | drawn) > 0.95


def test_a_fan_of_oblique_contours_is_explained():
    drawn = oblique_contours((1, 0.4, 0), [-12])[1] | oblique_contours((1, -0.3, 0.2), [12])[1]
    result = fill_segments(drawn, spacing=UNIT, names={1: "Valve"})
    assert np.array_equal(result.labels, drawn)
    assert result.hints[0].startswith("Valve is drawn on oblique planes that are not parallel")


def test_finished_segments_and_single_slices_are_left_alone_with_a_hint():
    drawn = every(10, LEANING)
    z, y, x = np.indices(drawn.shape)
    drawn[(np.minimum(abs(z - 7), abs(z - 23)) ** 2 + (y - 8) ** 2 + (x - 85) ** 2) < 5**2] = 2
    drawn[5, 40:44, 2:6] = drawn[5, 40:44, 12:16] = 3
    result = fill_segments(drawn, spacing=UNIT)
    assert np.array_equal(result.labels > 1, drawn > 1)
    assert [hint[:20] for hint in result.hints] == ["Label 2 has no empty", "Label 3 has no empty"]


def test_only_chosen_segments_change():
    drawn = every(10, LEANING)
    drawn[3:8:4, 20:28, 30:38] = 2
    filled = fill_between_slices(drawn, spacing=UNIT, only=[1])
    assert np.array_equal(filled == 2, drawn == 2)
    assert dice(filled > 0, LEANING > 0) > 0.95


def test_rows_of_a_picture_are_filled():
    truth = LEANING[:, 24] > 0
    assert dice(fill_between_slices(every(6, truth), noisy(truth), spacing=(1, 1)), truth) > 0.97


def test_the_images_scale_missing_values_and_threads_do_not_matter():
    drawn, image = every(10, LEANING), noisy(LEANING, 0.3)
    plain = fill_between_slices(drawn, image, spacing=UNIT, threads=1)
    assert np.array_equal(fill_between_slices(drawn, image, spacing=UNIT, threads=3), plain)
    for changed in (image * 1e-12, 1e4 - 3 * image):
        assert (fill_between_slices(drawn, changed, spacing=(0.01, 0.01, 0.01)) != plain).sum() < 10
    image[:, :14], image[4, 30, 30] = np.nan, np.inf
    assert dice(fill_between_slices(drawn, image, spacing=UNIT) > 0, LEANING > 0) > 0.95


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"labels": 0 * LEANING}, "Nothing is drawn"),
        ({"labels": LEANING / 2}, "whole numbers"),
        ({"labels": np.where(LEANING, np.nan, 0)}, "whole numbers"),
        ({"labels": -1 * LEANING.astype(int)}, "label values from 1"),
        ({"image": LEANING[1:]}, "same grid"),
        ({"mask": 0 * LEANING}, "mask is empty"),
        ({"only": [4]}, "label 4"),
        ({"axis": "k"}, "axis is 'k'"),
        ({"memory_limit": 1e-3}, "memory"),
    ],
)
def test_bad_input_names_its_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        fill_between_slices(**{"labels": every(10, LEANING), "spacing": UNIT} | keywords)


def test_progress_rises_to_one_and_cancel_stops():
    seen = []
    fill_between_slices(every(10, LEANING), spacing=UNIT, progress=seen.append)
    assert seen == sorted(seen)
    assert seen[-1] == 1
    with pytest.raises(Cancelled):
        fill_between_slices(every(10, LEANING), spacing=UNIT, cancel=lambda: True)


def test_a_segment_drawn_inside_another_on_other_slices_is_filled():
    organ, lesion = tube(24, 48, 22), tube(24, 48, 5) & (abs(Z - 15) <= 6)[:, None, None]
    drawn = every(30, 1 * organ) + every(12, 2 * lesion, start=9)
    for image in (None, noisy(1.0 * organ + lesion)):
        filled = fill_between_slices(drawn, image, spacing=UNIT)
        assert dice(filled == 2, lesion) > 0.95
        assert dice(filled > 0, organ) > 0.98


def test_a_stray_voxel_is_no_key_slice():
    drawn = every(10, LEANING)
    drawn[15, 2, 90] = 1
    result = fill_segments(drawn, spacing=UNIT)
    assert dice(result.labels > 0, LEANING > 0) > 0.97
    assert "stray voxels" in result.hints[0]


@pytest.mark.parametrize("speck", [(2, 24, 48), (2, 2, 90)])
def test_a_speck_does_not_make_a_finished_segment_grow(speck):
    ball = tube(24, 48, np.sqrt((100 - (Z - 18) ** 2).clip(0)))
    ball[speck] = True
    assert np.array_equal(fill_between_slices(ball, spacing=UNIT), ball)


def test_neighbouring_thick_slices_and_round_brushes_are_recognised():
    pairs = LEANING * np.isin(Z, [0, 1, 10, 11])[:, None, None]
    assert fill_between_slices(pairs, spacing=(5, 0.7, 0.7))[5, 24, 35]
    brushed = tube(24, 48, np.array([7, 6.5, 5, 0, 0, 0, 0, 0, 5, 6.5])[Z % 10] * (abs(Z - 15) < 8))
    assert fill_between_slices(brushed, spacing=UNIT)[8:23, 24, 48].all()


def test_crossing_contours_may_be_thick_or_neighbours():
    ball = ((np.indices((37, 37, 37)) - 18) ** 2).sum(0) < 16.5**2
    drawn = every(8, ball, 0, 2) | every(18, ball, 2, 0)
    assert dice(fill_between_slices(drawn | every(99, ball, 0, 11), spacing=UNIT), ball) > 0.93
    drawn, ball = (np.kron(volume, np.ones((2, 2, 2), bool)) for volume in (drawn, ball))
    assert dice(fill_between_slices(drawn, spacing=UNIT), ball) > 0.93


@pytest.mark.parametrize(("radius", "shift", "gap"), [(4, 12, 2), (8, 24, 5), (8, 40, 10)])
def test_contours_far_apart_on_close_slices_are_joined(radius, shift, gap):
    truth = tube(24, 15 + shift * np.arange(gap + 1) / gap, radius, (gap + 1, 48, 96))
    assert dice(fill_between_slices(every(gap, truth), spacing=UNIT), truth) > 0.9


def test_a_gap_that_stays_empty_is_reported():
    truth = tube(24, 8 + 20 * np.arange(5), 2, (5, 48, 96))
    result = fill_segments(every(4, truth), spacing=UNIT)
    empty = np.count_nonzero(~result.labels.any((1, 2)))
    assert [f"stays empty on {empty} slices" in hint for hint in result.hints] == [True]


def test_a_wall_one_pixel_thick_stays_closed():
    radius = 12 + Z / 3
    filled = fill_between_slices(every(10, tube(24, 48, radius + 1) & ~tube(24, 48, radius)), spacing=UNIT)
    assert (filled.sum((1, 2)) > 0.6 * 2 * np.pi * radius).all()


def test_one_short_crossing_contour_among_many_parallel_ones_leaves_no_slice_unfilled():
    truth = tube(16, 16, np.full(101, 12), (101, 32, 32))
    drawn = every(5, truth)
    drawn[90:, 16] = truth[90:, 16]
    assert dice(fill_between_slices(drawn, spacing=UNIT)[90:], truth[90:]) > 0.97
