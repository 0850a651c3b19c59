import re
from pathlib import Path

import numpy as np
import pytest

from support.inversion import AIR, CSF, GRAY, NOISE, SIGNALS, WHITE, inversion_series
from voxelflow import InputError, combine_channels

CHANNELS, LABELS = inversion_series()


def measured_cnr(image, bright, dark):
    first, second = image[bright == LABELS], image[dark == LABELS]
    return (first.mean() - second.mean()) / np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)


@pytest.mark.parametrize("pair", [(GRAY, WHITE), (CSF, WHITE), (WHITE, CSF)])
def test_the_weights_reach_the_matched_filters_cnr_on_a_second_scan(pair):
    result = combine_channels(CHANNELS, LABELS, tissues=pair)
    ideal = np.linalg.norm(SIGNALS[:, pair[0]] - SIGNALS[:, pair[1]]) / NOISE
    again = np.tensordot(result.weights, inversion_series(1)[0], 1)
    assert measured_cnr(again, *pair) == pytest.approx(ideal, rel=0.04)
    assert result.cnr == pytest.approx(measured_cnr(result.image, *pair), rel=1e-4)
    assert result.uniform_cnr == pytest.approx(abs(measured_cnr(CHANNELS.mean(0), *pair)))
    assert result.cnr > max(result.uniform_cnr, *result.channel_cnrs)
    assert (abs(result.weights).sum(), result.hints) == (pytest.approx(1), ())


def test_the_energy_method_minimises_the_energy_as_written_on_voxels():
    result = combine_channels(CHANNELS, LABELS, tissues=(CSF, WHITE), method="energy")
    a, b = (CHANNELS[:, value == LABELS] / abs(CHANNELS).max() for value in (CSF, WHITE))

    def energy(c):
        fit = 100 * ((c @ a - 1) ** 2).mean() + 100 * ((c @ b) ** 2).mean()
        whole = -abs((c @ a).mean() - (c @ b).mean()) + (c @ a).var() + (c @ b).var()
        return (
            fit + whole + 10 * c @ (a.var(1) + b.var(1) - abs(a.mean(1) - b.mean(1))) + 1000 * (1 - abs(c).sum()) ** 2
        )

    def best_scaled(c):
        return min(energy(c * scale / abs(c).sum()) for scale in np.linspace(0.95, 1.1, 16))

    others = result.weights + np.random.default_rng(0).normal(0, 0.05, (20, 8))
    assert best_scaled(result.weights) < min(map(best_scaled, others))


def test_noise_can_be_measured_in_the_background():
    result = combine_channels(CHANNELS, LABELS, tissues=(GRAY, WHITE), noise=AIR)
    gray, white, air = (result.image[value == LABELS] for value in (GRAY, WHITE, AIR))
    assert result.cnr == pytest.approx((gray.mean() - white.mean()) / air.std(ddof=1), rel=1e-4)


def test_scaled_repeated_and_flat_channels_cost_nothing():
    labels = np.where(LABELS >= WHITE, LABELS, 0)
    odd = np.dstack([*CHANNELS[:7], 1e6 * CHANNELS[7], CHANNELS[0], np.ones_like(labels)])
    result = combine_channels(odd, labels, channel_axis=-1)
    assert result.cnr == pytest.approx(combine_channels(CHANNELS, labels).cnr, rel=1e-4)
    assert result.tissues == (WHITE, GRAY)


def test_noiseless_and_incomplete_images():
    channels = SIGNALS[:, LABELS]
    channels[2, 48, 48] = np.nan
    result = combine_channels(channels, LABELS, tissues=(GRAY, WHITE))
    assert result.cnr > 1e6
    assert np.argwhere(np.isnan(result.image)).tolist() == [[48, 48]]


def test_a_few_strokes_give_a_hint():
    strokes = np.where((np.arange(96) == 48) & (LABELS >= WHITE), LABELS, 0)
    assert "paint more" in combine_channels(CHANNELS, strokes).hints[0]


@pytest.mark.parametrize(
    ("channels", "labels", "keywords", "message"),
    [
        (CHANNELS[:1], LABELS, {}, "one channel"),
        (CHANNELS, LABELS, {}, "Paint two tissues"),
        (CHANNELS, LABELS, {"tissues": (2, 2)}, "two different"),
        (CHANNELS, LABELS, {"tissues": (2, 9)}, "label 9"),
        (CHANNELS, LABELS[1:], {}, "same grid"),
        (CHANNELS[:, :1, :2], [[1, 2]], {}, "paint more"),
        (CHANNELS * (LABELS != 2), LABELS, {"tissues": (4, 3), "noise": 2}, "no noise"),
        (0 * CHANNELS, LABELS, {"tissues": (2, 3)}, "same mean"),
    ],
)
def test_bad_input_is_named(channels, labels, keywords, message):
    with pytest.raises(InputError, match=message):
        combine_channels(channels, labels, **keywords)


def test_the_manuals_examples_run():
    names = {"channels": CHANNELS, "painted": LABELS, "labels": LABELS, "reference": np.roll(LABELS, 2, 0)}
    page = (Path(__file__).parents[2] / "docs/measures.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["comparison"].labels[GRAY].hausdorff == 1
    assert names["best"].cnr > names["best"].uniform_cnr
