import doctest
import re
import threading
from pathlib import Path

import numpy as np
import pytest

from support.phase_scenes import Scene, chirp, head, noise, wrap
from voxelflow import Cancelled, InputError, PhaseOptions, filter_phase
from voxelflow.phase import api, background

METHODS = dict(PhaseOptions.declared())["method"].choices
SLICE = chirp(np.random.default_rng(0), poles_inside=True, size=96, snr=8)
SLAB = head(np.random.default_rng(0), shape=(6, 64, 64))


def run(scene, phase=None, **options):
    keywords = {"spacing": scene.spacing, "mask": scene.mask} | options
    return filter_phase(np.angle(scene.signal) if phase is None else phase, abs(scene.signal), **keywords)


def echoes(times, *, coil_noise=(0.03,), hertz=25):
    """(coils, echoes, j, i) of a slice with one vein, and that vein's frequency."""
    rng, (y, x) = np.random.default_rng(1), np.indices((48, 48))
    vein = hertz * np.exp(-((x - 24.0) ** 2))
    clean = np.exp(2j * np.pi * (vein + y) * np.reshape(times, (-1, 1, 1)) / 1000)
    coils = [
        clean * np.exp(1j * (n + 0.1 * n * x)) + sigma * noise(rng, clean.shape) for n, sigma in enumerate(coil_noise)
    ]
    return np.array(coils), vein


@pytest.mark.parametrize("seed", [1, 2])
def test_the_background_is_found_through_poles_and_the_veins_are_kept(seed):
    scene = chirp(np.random.default_rng(seed), poles_inside=True)
    result = run(scene)
    assert scene.error(result.background) < 0.2 * scene.error(np.angle(scene.signal))
    assert scene.contrast(result.local) > 0.9
    # A seam from a pole would be a long line of errors.
    assert (abs(wrap(result.background - scene.background))[scene.mask] > 1).sum() < 60


@pytest.mark.parametrize("settings", [{"snr": 20}, {"snr": 4}, {"spacing": (5, 1, 1)}])
def test_thick_slices_do_as_well_together_as_one_by_one(settings):
    scene = head(np.random.default_rng(3), shape=(8, 96, 96), **settings)
    whole, sliced = run(scene), run(scene, per_slice=True)
    assert scene.error(whole.background) <= scene.error(sliced.background)
    assert scene.contrast(whole.local) >= scene.contrast(sliced.local)


def test_max_flow_mends_the_fit_beside_air(monkeypatch):
    scene = head(np.random.default_rng(0), shape=(1, 200, 200), air=25)
    error = scene.error(run(scene).background)
    monkeypatch.setattr(background, "SMOOTHNESS", 1000)
    assert error < 0.7 * scene.error(run(scene).background)


@pytest.mark.parametrize("scale", [2, 3.5, 5])
def test_solving_only_around_leaning_patches_loses_nothing(scale, monkeypatch):
    scene = head(np.random.default_rng(0), shape=(1, 200, 200), air=25)
    error = scene.error(run(scene, scale=scale).background)
    monkeypatch.setattr(background, "UNANIMOUS", -2)  # every cell is solved
    assert error < 1.1 * scene.error(run(scene, scale=scale).background)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_splits_the_phase_and_ignores_constants_and_whole_turns(method):
    k, y, x = np.indices((2, 48, 48))
    field, vein, disc = 0.15 * x + 0.002 * y**2 + k, np.exp(-((y - 24.0) ** 2)), np.hypot(y - 24, x - 24) < 21
    signal = np.exp(1j * (field + vein)) + 0.05 * noise(np.random.default_rng(0), field.shape)
    scene = Scene(signal, field, vein * disc, disc, (2, 0.5, 0.5))
    phase, result = np.angle(scene.signal), run(scene, method=method)
    assert abs(wrap(result.background + result.local - phase))[scene.mask].max() < 1e-5
    assert not result.local[~scene.mask].any()
    assert scene.error(result.background) < 0.2
    assert scene.contrast(result.local) > 0.4
    turns = np.random.default_rng(0).integers(-3, 4, phase.shape)
    np.testing.assert_allclose(
        run(scene, phase + 1.234 + 2 * np.pi * turns, method=method).local, result.local, atol=1e-3
    )


@pytest.mark.parametrize("options", [{"data_term": "gaussian"}, {"directional": True}, {"bins": 31}])
def test_the_max_flow_step_takes_its_options(options):
    assert SLAB.error(run(SLAB, **options).background) < 0.05


def test_threads_change_nothing_and_inputs_are_untouched():
    phase = np.angle(SLAB.signal).astype(np.float32)
    phase.flags.writeable = False
    for per_slice in (False, True):
        one, three = (run(SLAB, phase, threads=n, per_slice=per_slice) for n in (1, 3))
        np.testing.assert_array_equal(one.local, three.local)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_magnitudes_unit_does_not_matter(factor):
    plain, scaled = (filter_phase(SLAB.signal * f, spacing=SLAB.spacing) for f in (1, factor))
    np.testing.assert_allclose(scaled.swi / factor, plain.swi, atol=1e-3)


def test_the_thick_axis_may_be_any():
    turned = filter_phase(SLAB.signal.transpose(1, 2, 0), spacing=(0.5, 0.5, 2))
    np.testing.assert_array_equal(turned.mip.transpose(2, 0, 1), filter_phase(SLAB.signal, spacing=SLAB.spacing).mip)


@pytest.mark.parametrize(
    ("low", "period", "name"),
    [
        (0, 4096, "Siemens"),
        (-4096, 8192, "Siemens"),
        (-3141.6, 6283.2, "milli"),
        (-180, 360, "degrees"),
        (0, 360, "degrees"),
    ],
)
def test_scanner_encodings_are_recognised(low, period, name):
    stored = low + (np.angle(SLICE.signal) / (2 * np.pi) + 0.5) * period
    result = run(SLICE, np.floor(stored).astype(np.int16) if period > 360 else stored)
    assert (result.encoding.name[: len(name)], result.encoding.period) == (name, pytest.approx(period, abs=0.1))
    assert abs(wrap(result.local - run(SLICE).local)).mean() < 1e-3


@pytest.mark.parametrize("period", [1000, 100, 10, 2, 1, 0.00735])
def test_an_unknown_range_is_never_stretched(period):
    stored = np.angle(SLICE.signal) * period / (2 * np.pi)
    with pytest.raises(InputError, match="option period"):
        run(SLICE, stored)
    np.testing.assert_allclose(run(SLICE, stored, period=period).local, run(SLICE).local, atol=1e-3)


def test_the_sign_switch_undoes_the_opposite_convention():
    np.testing.assert_array_equal(run(SLICE, -np.angle(SLICE.signal), flip_sign=True).swi, run(SLICE).swi)


@pytest.mark.parametrize("method", ["max-flow", "cyclic"])
def test_a_shift_of_pi_on_alternate_slices_is_noticed_and_harmless(method):
    plain = run(SLAB, method=method)
    shifted = run(SLAB, np.angle(SLAB.signal) + np.pi * np.arange(6)[:, None, None], method=method)
    assert (plain.hints, "other slice" in shifted.hints[0]) == ((), True)
    assert abs(wrap(shifted.local - plain.local)).mean() < 1e-3


@pytest.mark.parametrize("offsets", [(0, 2.5, -1, 3, 0.4, -2), (0, 0, 0, 0.3, 0, 0), (0, 1, 0, 1, 0, 1)])
def test_slices_may_each_have_an_offset_of_their_own(offsets):
    phase = np.angle(SLAB.signal) + np.reshape(offsets, (6, 1, 1))
    result = run(SLAB, phase)
    assert SLAB.error(result.background - np.reshape(offsets, (6, 1, 1))) < 1.1 * SLAB.error(run(SLAB).background)
    assert abs(wrap(result.background + result.local - phase))[SLAB.mask].max() < 1e-5


def test_a_steep_field_in_a_late_echo_is_not_called_an_alternation():
    signal = [SLAB.signal * np.exp(1j * step * np.arange(6))[:, None, None] for step in (1, 3)]
    assert filter_phase(signal, spacing=SLAB.spacing, echo_times=(5, 15)).hints == ()


@pytest.mark.parametrize("fill", [np.nan, np.inf, 0, -np.pi, 0.0015])
def test_nan_and_filled_background_are_no_data(fill):
    box = np.pad(np.ones((50, 60), bool), ((23, 23), (18, 18)))
    phase = np.angle(SLICE.signal)
    phase[40, 40], phase[50, 50] = 0, -np.pi  # lone voxels of these values are data
    result = filter_phase(np.where(box, phase, fill), spacing=SLICE.spacing)
    np.testing.assert_array_equal(result.mask, box)
    np.testing.assert_array_equal(result.local, filter_phase(phase, spacing=SLICE.spacing, mask=box).local)


def test_filled_slices_are_no_data():
    phase = np.angle(SLAB.signal)
    phase[0] = 0
    assert run(SLAB, phase).mask.any((1, 2)).tolist() == [False] + [True] * 5


@pytest.mark.parametrize("level", [0, -np.pi, 1])
@pytest.mark.parametrize("vein", ["none", "sharp", "bell", "oblique"])
def test_the_flat_background_of_a_noise_free_image_is_data(vein, level):
    y, x = np.indices((64, 64), np.float32) - 32
    shapes = {"none": 0 * x, "sharp": x == 0, "bell": np.exp(-(x**2)), "oblique": (1 - abs(x + 0.37 * y) / 2).clip(0)}
    result = filter_phase(level + 0.6 * shapes[vein], spacing=(0.5, 0.5))
    assert result.mask.all()
    assert abs(result.local - 0.6 * shapes[vein]).max() < 0.05


def test_the_levels_of_a_coarsely_stored_phase_are_data():
    degrees = np.rint(0.2 * np.indices((64, 64))[1] + np.random.default_rng(0).normal(0, 0.2, (64, 64)))
    assert filter_phase(degrees, spacing=(1, 1), period=360).mask.all()


@pytest.mark.parametrize("method", ["max-flow", "unwrap", "laplacian", "homodyne"])
def test_one_nan_stays_one_voxel(method):
    phase = np.angle(SLAB.signal)
    phase[3, 20, 20] = np.nan
    result = run(SLAB, phase, method=method)
    assert (result.mask != SLAB.mask).sum() == 1
    assert abs(wrap(result.local - run(SLAB, method=method).local)).mean() < 0.005


@pytest.mark.parametrize("snr", [3, 30])
def test_the_mask_from_the_magnitude_is_the_tissue_with_its_dark_spots(snr):
    scene = chirp(np.random.default_rng(0), size=128, snr=snr)
    signal = scene.signal.copy()
    signal[60:66, 60:66] *= 0.01
    mask = filter_phase(signal, spacing=scene.spacing).mask
    assert mask[60:66, 60:66].all()
    assert (mask != scene.mask).mean() < 0.04


@pytest.mark.parametrize("snr", [10, 20, 40])
def test_the_mask_admits_no_noise_at_its_rim(snr):
    scene = chirp(np.random.default_rng(0), size=128, snr=snr)
    mask = filter_phase(scene.signal, spacing=scene.spacing).mask
    assert (mask & ~scene.mask).sum() <= 10
    assert (scene.mask & ~mask).sum() <= 10


def test_the_mask_drops_faint_specks_but_keeps_a_bright_one():
    y, x = np.indices((96, 96))
    tissue = (np.hypot(y - 48, x - 48) < 30) | ((abs(y - 90) < 2) & (abs(x - 48) < 2))
    signal = tissue * np.exp(0.3j * y) + noise(np.random.default_rng(0), tissue.shape) / 100
    signal[5:8, 5:8] += 0.25
    np.testing.assert_array_equal(filter_phase(signal, spacing=(1, 1)).mask, tissue)


def test_the_mask_keeps_clear_tissue_far_from_a_surface_coil():
    y, x = np.indices((96, 96))
    disc = np.hypot(y - 48, x - 48) < 40
    signal = disc * np.exp(0.3j * y - x / 20) + noise(np.random.default_rng(0), disc.shape) / 2000
    mask = filter_phase(signal, spacing=(1, 1)).mask
    assert mask[disc].mean() > 0.99
    assert mask[~disc].mean() < 0.05


@pytest.mark.parametrize("masked", [False, True])
def test_unwrapped_radians_are_taken_as_they_are(masked):
    phase = (SLAB.background + SLAB.veins) * (SLAB.mask if masked else 1)
    assert SLAB.error(run(SLAB, phase).background) < 0.05


def test_phase_alone_is_enough():
    result = filter_phase(np.angle(SLAB.signal), spacing=SLAB.spacing)
    assert (result.swi, result.mip, result.frequency) == (None, None, None)
    assert SLAB.error(result.background) < 0.08


def test_echoes_are_filtered_one_by_one_and_give_hertz_even_where_they_wrap():
    times = (5, 10, 15, 30)
    (signal,), vein = echoes(times)
    result = filter_phase(list(signal), spacing=(0.5, 0.5), echo_times=times)
    np.testing.assert_array_equal(result.local[3], filter_phase(signal[3], spacing=(0.5, 0.5)).local)
    assert result.local[3, :, 24].mean() < 0
    assert abs(result.frequency - vein)[4:-4].max() < 2


def test_inter_echo_variance_discounts_a_noisy_coil():
    signal, vein = echoes((4, 8, 12, 16), coil_noise=(0.03, 0.03, 0.6), hertz=8)
    by_variance, by_magnitude = (
        abs(filter_phase(signal, spacing=(0.5, 0.5), echo_times=(4, 8, 12, 16), combine=how).frequency - vein).mean()
        for how in ("variance", "magnitude")
    )
    assert by_variance < 0.25 < by_magnitude / 3


def test_with_one_echo_time_the_extra_axis_holds_coils():
    signal, vein = echoes((10,), coil_noise=(0.1,) * 4, hertz=10)
    result = filter_phase(signal[:, 0], spacing=(0.5, 0.5), echo_times=10, mask=np.ones((4, 48, 48)))
    assert abs(result.frequency - vein).mean() < 0.8
    assert result.swi[:, :10].mean() == pytest.approx(2, rel=0.05)


def test_veins_are_dark_in_the_swi_and_the_projection_spans_its_slab():
    result = run(SLAB, slab=6)
    np.testing.assert_allclose(result.swi, abs(SLAB.signal) * np.minimum(1 - result.local / np.pi, 1) ** 4, atol=1e-5)
    assert (result.swi / abs(SLAB.signal))[SLAB.veins > 0.6].mean() < 0.4
    np.testing.assert_array_equal(result.mip[2], result.swi[1:4].min(0))


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (2, 2), (1, 1, 9), (7, 1, 5), (2, 3, 2)])
@pytest.mark.parametrize("method", METHODS)
def test_a_constant_on_a_tiny_grid_has_no_local_phase(shape, method):
    result = filter_phase(
        np.full(shape, 2.0), np.ones(shape), spacing=(1,) * len(shape), method=method, directional=True
    )
    assert result.mask.all()
    assert abs(result.local).max() < 1e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": np.zeros((96, 96))}, "mask is empty"),
        ({"mask": np.ones((96, 95))}, r"\(96, 95\)"),
        ({"phase": np.full((96, 96), np.nan)}, "no data"),
        ({"magnitude": np.zeros((96, 96))}, "no data"),
        ({"magnitude": np.ones((9, 9))}, r"\(9, 9\)"),
        ({"magnitude": SLICE.signal.real}, "negative"),
        ({"phase": np.ones((2, 2, 2, 96, 96))}, r"\(2, 2, 2, 96, 96\)"),
        ({"phase": [np.ones((4, 4)), np.ones((4, 5))]}, "different shapes"),
        ({"phase": "phase.nii"}, "numbers"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"spacing": None}, "spacing"),
        ({"echo_times": (4, 8)}, "2 echo times"),
        ({"echo_times": 0.004}, "seconds"),
        ({"echo_times": -4}, "positive"),
        ({"scale": 0.004}, "less than a pixel"),
        ({"memory_limit": 1e-4}, "memory"),
        ({"bins": 2}, "bins"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        filter_phase(**{"phase": np.angle(SLICE.signal), "spacing": SLICE.spacing} | change)


@pytest.mark.parametrize("per_slice", [False, True])
def test_progress_rises_and_cancel_stops_on_the_calling_thread(per_slice):
    seen, threads = [], set()
    run(SLAB, per_slice=per_slice, threads=2, progress=seen.append, cancel=lambda: threads.add(threading.get_ident()))
    assert (seen, seen[-1], threads) == (pytest.approx(sorted(seen)), 1, {threading.get_ident()})
    seen.clear()
    with pytest.raises(Cancelled):
        run(SLAB, per_slice=per_slice, threads=2, progress=seen.append, cancel=lambda: max(seen, default=0) > 0.3)


def test_the_examples_run():
    assert doctest.testmod(api)[:] == (0, 4)
    signal = np.stack([SLAB.signal] * 3)
    names = {"phase": np.angle(signal), "magnitude": abs(signal)}
    manual = (Path(__file__).parents[2] / "docs/phase.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert names["preview"].swi.shape == names["result"].swi.shape[1:]
