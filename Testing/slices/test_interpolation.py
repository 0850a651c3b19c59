import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import CubicSpline

from support.stacks import centres, circling_ellipse, dice, ellipse_centre, smooth_noise
from voxelflow import Cancelled, InputError, check_interpolation, interpolate_slices, resample_slices
from voxelflow.slices.options import METHODS

THICK = (4, 1, 1)
UNEVEN = np.array([0, 3, 4, 9, 11, 16, 18, 19.5])
ELLIPSE = circling_ellipse(np.arange(9))


def test_the_ellipse_is_rebuilt_far_better_than_by_blending():
    truth = circling_ellipse(np.arange(33) / 4)
    errors = {m: abs(interpolate_slices(ELLIPSE, 4, spacing=THICK, method=m) - truth).mean() for m in METHODS}
    assert errors["spline-motion"] < 0.5 * errors["linear-motion"] < 0.15 * errors["linear"]


def test_the_ellipse_moves_without_kinks():
    def sharpest_turn(method):
        path = centres(interpolate_slices(ELLIPSE, 8, spacing=THICK, method=method))
        return np.linalg.norm(np.diff(path, 2, axis=0), axis=1).max()

    true_turn = np.linalg.norm(np.diff(ellipse_centre(np.arange(65) / 8), 2, axis=0), axis=1).max()
    assert sharpest_turn("spline-motion") < 2.5 * true_turn < 0.5 * sharpest_turn("linear-motion")


def test_a_left_out_centre_is_closer_than_on_straight_lines():
    kept = np.delete(np.arange(9), 2)

    def miss(method):
        rebuilt = interpolate_slices(ELLIPSE[kept], spacing=THICK, positions=4 * kept, at=[8], method=method)
        return np.linalg.norm(centres(rebuilt) - ellipse_centre(2))

    assert miss("spline-motion") < 0.5 * miss("linear-motion")


def test_uneven_slices_agree_with_scipys_spline():
    volume, at = smooth_noise((8, 9, 10), 1), np.linspace(0, 19.5, 23)
    cubic = interpolate_slices(volume, spacing=THICK, positions=UNEVEN, at=at, method="cubic")
    np.testing.assert_allclose(cubic, CubicSpline(UNEVEN, volume, bc_type="natural")(at), atol=1e-5)


def test_the_default_is_that_spline_where_nothing_moves():
    volume, at = np.ones((8, 9, 10)) * (UNEVEN**2)[:, None, None], np.linspace(0, 19.5, 23)
    default = interpolate_slices(volume, spacing=THICK, positions=UNEVEN, at=at)
    np.testing.assert_allclose(default, CubicSpline(UNEVEN, volume, bc_type="natural")(at), atol=0.001 * volume.max())


@pytest.mark.parametrize("dtype", ["u1", "i1", ">i2", "u2", "i4", "u8", "i8", "f2", "f4", ">f8", "?"])
@pytest.mark.parametrize("method", ["spline-motion", "cubic"])
def test_extreme_steps_never_wrap_around(dtype, method):
    kind = np.dtype(dtype)
    limits = {"f": np.finfo, "b": lambda _: np.iinfo("u1")}.get(kind.kind, np.iinfo)(kind)
    volume = np.where(
        np.arange(6)[:, None, None] < 3, np.full((6, 5, 7), limits.min, kind), np.array(limits.max).astype(kind)
    )
    result = interpolate_slices(volume.astype(kind), 3, spacing=THICK, method=method)
    assert result.dtype == kind
    assert np.array_equal(result[::3], volume)
    assert (np.diff(result[6:10].astype(float) / 4, axis=0) >= 0).all()
    assert result[:6].max() <= result[7].max() <= result[8].min() <= result[10:].min()


def test_new_values_stay_within_those_nearby():
    volume = (smooth_noise((7, 40, 40), 2) > 0) * np.float32(100) + np.linspace(0, 400, 40, dtype=np.float32)
    result = interpolate_slices(volume, 4, spacing=THICK)
    for k, plane in enumerate(result[:-1]):
        pair = volume[k // 4 : k // 4 + 2]
        assert (plane >= ndimage.minimum_filter(pair.min(0), 17)).all()
        assert (plane <= ndimage.maximum_filter(pair.max(0), 17)).all()


@pytest.mark.parametrize("sigma", [0, 1, 3])
def test_slices_that_do_not_correspond_are_no_worse_than_blending(sigma):
    truth = smooth_noise((13, 48, 48), (0, sigma, sigma))
    default, linear = (
        abs(interpolate_slices(truth[::2], 2, spacing=THICK, method=m) - truth).mean()
        for m in ("spline-motion", "linear")
    )
    assert default < 1.05 * linear


@pytest.mark.parametrize("seed", range(12))
def test_any_shape_axis_and_layout_keeps_the_acquired_slices(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 13, 26], rng.integers(2, 4))
    axis = rng.integers(len(shape))
    shape[axis] = rng.integers(2, 6)
    volume = rng.normal(size=shape[::-1]).T[::-1]
    spacing = rng.uniform(0.3, 1, len(shape))
    spacing[axis] = 3
    result = interpolate_slices(volume, 3, spacing=spacing)
    assert np.array_equal(np.take(result, range(0, result.shape[axis], 3), axis), volume)
    assert volume.min() - 1e-6 <= result.min() <= result.max() <= volume.max() + 1e-6


def test_the_result_follows_the_volume_through_scaling_reversal_and_other_axes():
    volume = smooth_noise((6, 24, 24))
    plain = interpolate_slices(volume, 3, spacing=THICK, threads=1)
    assert np.array_equal(interpolate_slices(volume, 3, spacing=THICK, threads=3), plain)
    assert np.array_equal(np.moveaxis(interpolate_slices(np.moveaxis(volume, 0, 2), 3, spacing=(1, 1, 4)), 2, 0), plain)
    np.testing.assert_allclose(interpolate_slices(volume[::-1], 3, spacing=THICK)[::-1], plain, atol=1e-3)
    for scale, offset in ((1e-30, 0), (1e200, 0), (1, 1e9)):
        scaled = interpolate_slices(volume.astype(float) * scale + offset, 3, spacing=THICK)
        np.testing.assert_allclose((scaled - offset) / scale, plain, atol=1e-3)


def test_channels_share_their_motion():
    colour = np.stack([ELLIPSE, 1000 - 500 * ELLIPSE, 0 * ELLIPSE], -1)
    result = interpolate_slices(colour, 2, spacing=THICK, channel_axis=-1)
    np.testing.assert_allclose(result[..., 1], 1000 - 500 * result[..., 0], atol=0.05)
    assert abs(result[..., 0] - circling_ellipse(np.arange(17) / 2)).mean() < 0.003
    assert not result[..., 2].any()


def test_labels_travel_with_the_image_in_every_layer():
    truth = circling_ellipse(np.arange(33) / 4) > 0.3
    layers = np.stack([700 * truth[::4], np.full(ELLIPSE.shape, 2)])
    result = resample_slices(ELLIPSE, spacing=THICK, labels=layers)
    assert np.array_equal(result.labels[:, ::4], layers)
    assert (set(np.unique(result.labels[0])), set(np.unique(result.labels[1]))) == ({0, 700}, {2})
    in_place = resample_slices(ELLIPSE, spacing=THICK, labels=layers[0], method="linear").labels
    assert 1 - dice(result.labels[0] > 0, truth) < 0.6 * (1 - dice(in_place > 0, truth))


@pytest.mark.parametrize(
    ("keywords", "step", "kept", "hint"),
    [
        ({}, 1, 4, None),
        ({"target_spacing": 1.5}, 4 / 3, 4, "not 1.5"),
        ({"target_spacing": 1.5, "grid": "exact"}, 1.5, 2, "2 of the 4"),
        ({"target_spacing": 9}, 4, 4, "none was added"),
        ({"positions": [10, 14, 22, 26]}, 1, 4, None),
        ({"positions": [26, 20, 16, 10.004]}, 1, 4, None),
        ({"positions": [0, 3.1, 7.33, 12]}, 1, 2, "2 of the 4"),
    ],
)
def test_a_target_spacing_keeps_acquired_slices_where_it_can_and_says_where_not(keywords, step, kept, hint):
    volume = smooth_noise((4, 6, 6))
    result = resample_slices(volume, spacing=THICK, **keywords)
    assert result.spacing == pytest.approx((step, 1, 1), abs=1e-3)
    np.testing.assert_allclose(abs(np.diff(result.positions)), step, atol=0.01)
    same = np.isin(keywords.get("positions", [0, 4, 8, 12]), result.positions)
    assert same.sum() == kept
    assert np.array_equal(result.volume[result.acquired], volume[same])
    assert [hint in given for given in result.hints] == [True] * bool(hint)


def test_a_constant_volume_stays_constant():
    assert (interpolate_slices(np.full((3, 30, 30), 0.1), 3, spacing=THICK) == 0.1).all()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"volume": np.ones((1, 4, 4))}, "one slice"),
        ({"volume": np.full((3, 4, 4), np.nan)}, "NaN"),
        ({"volume": np.ones((3, 4, 4, 2))}, "channel_axis"),
        ({"positions": [0, 4, 4]}, "Slices 1 and 2"),
        ({"positions": [0, 8, 4]}, "sort"),
        ({"positions": [0, 4]}, "2 entries"),
        ({"at": [9]}, "from 0 to 8"),
        ({"at": [np.nan]}, "finite"),
        ({"at": [1], "factor": 2}, "only one"),
        ({"factor": 0}, "whole number from 1"),
        ({"factor": 2.5}, "whole number"),
        ({"axis": 3}, "axis is 3"),
        ({"labels": np.ones((3, 4))}, "same grid"),
        ({"labels": np.full((3, 4, 4), 0.5)}, "whole numbers"),
        ({"target_spacing": 1e-300}, "limit"),
        ({"volume": np.broadcast_to(0.0, (3, 900, 900)), "factor": 500, "memory_limit": 1}, "memory"),
    ],
)
def test_bad_input_names_its_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        interpolate_slices(**{"volume": np.ones((3, 4, 4)), "spacing": THICK} | keywords)


def test_memory_beyond_the_output_does_not_grow_with_the_stack():
    def extra(count):
        volume = np.tile(ELLIPSE[:8], (count, 1, 1))
        tracemalloc.start()
        size = interpolate_slices(volume, 2, spacing=THICK, threads=1).nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - size

    extra(1)
    assert extra(8) < 1.3 * extra(2)


def test_progress_rises_to_one_and_cancel_stops():
    seen = []
    interpolate_slices(ELLIPSE, 2, spacing=THICK, threads=1, progress=seen.append)
    assert seen == sorted(seen)
    assert seen[0] < seen[-1] == 1
    with pytest.raises(Cancelled):
        interpolate_slices(ELLIPSE, 2, spacing=THICK, cancel=lambda: True)


def test_the_check_reports_the_errors_of_left_out_slices():
    volume = circling_ellipse(np.arange(7) / 2)
    check = check_interpolation(volume, spacing=THICK)
    assert check.errors["linear"] == pytest.approx(abs((volume[2:] + volume[:-2]) / 2 - volume[1:-1]).mean(), rel=1e-4)
    assert (check.slices, check.gain > 0.7) == (5, True)
    assert f"{check.gain:.0%} less error" in str(check)
    with pytest.raises(InputError, match="at least three"):
        check_interpolation(volume[:2], spacing=THICK)


@pytest.mark.parametrize("radius", [1.5, 3, 5, 12])
def test_carried_labels_keep_their_volume(radius):
    z, y, x = np.indices((9, 32, 32))
    ball = (5 * z - 20) ** 2 + (y - 16) ** 2 + (x - 16) ** 2 < radius**2
    carried = resample_slices(1.0 * ball, spacing=(5, 1, 1), labels=ball).labels
    assert carried.sum() == pytest.approx(5 * ball.sum(), rel=0.12)


@pytest.mark.parametrize(
    "positions", [np.round(0.625 * np.arange(20), 2), np.round(1.25 * np.arange(20), 1), [0, 2.5, 5.5, 8.5, 11]]
)
def test_rounded_and_mixed_positions_are_all_kept(positions):
    pixel = np.diff(positions).min() / 2.3
    result = resample_slices(smooth_noise((len(positions), 4, 4)), spacing=(9, pixel, pixel), positions=positions)
    assert np.array_equal(result.positions[result.acquired], positions)
