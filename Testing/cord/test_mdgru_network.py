import itertools

import numpy as np
import pytest
import torch
from scipy.special import expit

from voxelflow.cord.mdgru.network import initial_weights, logits_of, loss_of, md_gru
from voxelflow.cord.mdgru.voting import majority


def convolutional_gru(on_input, on_state, bias, image):
    """Down the rows of a (channels, rows, columns) image, a channel pair at a time."""

    def convolved(kernels, line):
        kernels = kernels.reshape(len(kernels), 3, len(line))
        return np.array([sum(np.correlate(x, w, "same") for x, w in zip(line, k.T, strict=True)) for k in kernels])

    (w_r, w_z, w), (u_r, u_z, u), (b_r, b_z, b) = (np.split(part, 3) for part in (on_input, on_state, bias))
    h, states = np.zeros((len(b), image.shape[2])), []
    for x in image.swapaxes(0, 1):
        r = expit(convolved(w_r, x) + convolved(u_r, h) + b_r)
        z = expit(convolved(w_z, x) + convolved(u_z, h) + b_z)
        h = z * h + (1 - z) * np.tanh(convolved(w, x) + r * convolved(u, h) + b)
        states.append(h)
    return np.stack(states, 1)


@pytest.mark.parametrize("xp", [np, torch])
@pytest.mark.parametrize(("channels", "width"), [(1, 2), (8, 3)])
def test_the_cell_matches_a_plain_transcription(xp, channels, width):
    random = np.random.default_rng(channels)
    weights = [random.normal(0, 0.5, (4, 3 * width, count)) for count in (3 * channels, 3 * width, 1)]
    images = random.normal(size=(2, channels, 5, 5))
    expected = np.zeros((2, width, 5, 5))
    for image, total in zip(images, expected, strict=True):
        for direction, (axes, step) in enumerate(itertools.product([(0, 1, 2), (0, 2, 1)], [1, -1])):
            swept = convolutional_gru(*(part[direction] for part in weights), image.transpose(axes)[:, ::step])
            total.transpose(axes)[:, ::step] += swept / 4
    found = md_gru(xp, *map(xp.asarray, weights), xp.asarray(images.transpose(2, 1, 3, 0)))
    assert np.asarray(found).transpose(3, 1, 0, 2) == pytest.approx(expected)


def test_numpy_and_torch_give_the_same_logits():
    random = np.random.default_rng(0)
    weights, images = initial_weights(7, 4, random), random.normal(size=(3, 7, 9, 9)).astype(np.float32)
    on_torch = logits_of(torch, {name: torch.asarray(part) for name, part in weights.items()}, torch.asarray(images))
    assert on_torch.shape == (3, 3, 9, 9)
    assert logits_of(np, weights, images) == pytest.approx(on_torch.numpy(), abs=1e-5)


def test_a_pixel_reaches_every_pixel_of_its_own_image_and_no_other():
    random = np.random.default_rng(0)
    weights, images = initial_weights(1, 4, random), random.normal(size=(2, 1, 9, 9))
    before = logits_of(np, weights, images)
    images[0, 0, 1, 2] += 1
    changed = logits_of(np, weights, images) != before
    assert changed[0].all()
    assert not changed[1].any()


@pytest.mark.parametrize("xp", [np, torch])
def test_the_loss_matches_values_worked_by_hand(xp):
    probabilities = np.array([[0.5, 0.25, 0.25], [0.8, 0.1, 0.1], [0.2, 0.6, 0.2]]).T.reshape(1, 3, 1, 3)
    truth = np.eye(3)[[0, 0, 1]].T.reshape(1, 3, 1, 3)
    # The classes have 2, 1 and 0 pixels, so their weights are 1/5, 1/2 and 1.
    dice = 2 * (1.3 / 5 + 0.6 / 2) / (3.5 / 5 + 1.95 / 2 + 0.55)
    expected = (-dice - np.log(0.5 * 0.8 * 0.6) / 3) / 2
    assert float(loss_of(xp, xp.asarray(np.log(probabilities)), xp.asarray(truth))) == pytest.approx(expected)
    assert float(loss_of(xp, xp.asarray(100 * (truth - 1)), xp.asarray(truth))) == pytest.approx(-0.5)


def test_the_vote_is_the_majoritys_and_mirrors_with_the_image():
    random = np.random.default_rng(0)
    networks, images = [initial_weights(2, 3, random) for _ in range(3)], random.normal(size=(2, 2, 8, 8))
    ayes = sum(majority([weights], images)[1] > 0 for weights in networks)
    assert {1, 2} <= set(ayes.flat)
    assert np.array_equal(majority(networks, images)[1] > 0, ayes >= 2)
    assert majority(networks, images[..., ::-1]) == pytest.approx(majority(networks, images)[..., ::-1])
