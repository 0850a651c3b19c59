"""The network and its loss, written once for NumPy and PyTorch: `xp` is either module.

Images are (rows, channels, columns, batch) and square, so that all four directions advance in one matrix product.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

Array = Any
Weights = Mapping[str, Array]

LAYERS, DIRECTIONS, KERNEL, CLASSES = 3, 4, 3, 3
DICE_SHARE = 0.5  # the paper's lambda


def weight_shapes(inputs: int, width: int) -> dict[str, tuple[int, ...]]:
    """The rows of a GRU's weights are its reset gate, update gate and proposal."""
    shapes: dict[str, tuple[int, ...]] = {}
    for layer in range(LAYERS):
        before, after = width if layer else inputs, width if layer < LAYERS - 1 else CLASSES
        shapes |= {
            f"input{layer}": (DIRECTIONS, 3 * width, KERNEL * before),
            f"state{layer}": (DIRECTIONS, 3 * width, KERNEL * width),
            f"gate_bias{layer}": (DIRECTIONS, 3 * width, 1),
            f"residual{layer}": (width, before),
            f"dense{layer}": (after, width),
            f"dense_bias{layer}": (after, 1),
        }
    return shapes


def initial_weights(inputs: int, width: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        name: random.normal(0, 0 if "bias" in name else shape[-1] ** -0.5, shape).astype(np.float32)
        for name, shape in weight_shapes(inputs, width).items()
    }


def logits_of(xp: ModuleType, weights: Weights, images: Array) -> Array:
    """From (batch, channels, rows, columns) to (batch, classes, rows, columns)."""
    values = xp.moveaxis(images, (0, 2), (3, 0))
    for layer in range(LAYERS):
        swept = md_gru(xp, weights[f"input{layer}"], weights[f"state{layer}"], weights[f"gate_bias{layer}"], values)
        values = _mixed(weights[f"dense{layer}"], swept + _mixed(weights[f"residual{layer}"], values))
        values = values + weights[f"dense_bias{layer}"][..., None]
        if layer < LAYERS - 1:
            values = xp.tanh(values)
    return xp.moveaxis(values, (3, 0), (0, 2))


def md_gru(xp: ModuleType, on_input: Array, on_state: Array, bias: Array, image: Array) -> Array:
    """The mean of four convolutional GRUs, which run down, up, right and left."""
    turned = image.swapaxes(0, 2)
    lines = xp.stack([image, xp.flip(image, (0,)), turned, xp.flip(turned, (0,))], 1)
    width = bias.shape[1] // 3
    state, states = xp.zeros((DIRECTIONS, width, *image.shape[2:]), dtype=image.dtype), []
    for line in lines:
        seen, recalled = _convolved(xp, on_input, line) + bias[..., None], _convolved(xp, on_state, state)
        (seen_reset, seen_update, seen_new), (reset, update, new) = _gates(seen), _gates(recalled)
        proposal = xp.tanh(seen_new + _sigmoid(xp, seen_reset + reset) * new)
        state = proposal + _sigmoid(xp, seen_update + update) * (state - proposal)
        states.append(state)
    down, up, right, left = xp.stack(states, 1)
    return (down + xp.flip(up, (0,)) + (right + xp.flip(left, (0,))).swapaxes(0, 2)) / DIRECTIONS


def loss_of(xp: ModuleType, log_probabilities: Array, truth: Array) -> Array:
    """Cross-entropy and the generalised Dice loss (8.2, 8.4) of each image, averaged. Classes are on axis 1."""
    probabilities, volumes = xp.exp(log_probabilities), truth.sum((2, 3))
    weights = 1 / (1 + volumes**2)
    shared = (weights * (probabilities * truth).sum((2, 3))).sum(1)
    total = (weights * (probabilities.sum((2, 3)) + volumes)).sum(1)
    cross_entropy = -(truth * log_probabilities).sum(1).mean()
    return DICE_SHARE * (-2 * shared / total).mean() + (1 - DICE_SHARE) * cross_entropy


def _mixed(matrix: Array, values: Array) -> Array:
    """A matrix applied to the channels of every pixel."""
    count, channels, *line = values.shape
    return (matrix @ values.reshape(count, channels, -1)).reshape(count, -1, *line)


def _convolved(xp: ModuleType, kernels: Array, lines: Array) -> Array:
    zero = xp.zeros_like(lines[:, :, :1])
    padded = xp.concatenate([zero, lines, zero], 2)
    return _mixed(kernels, xp.concatenate([padded[:, :, :-2], lines, padded[:, :, 2:]], 1))


def _gates(values: Array) -> Array:
    return values.reshape(DIRECTIONS, 3, -1, *values.shape[2:]).swapaxes(0, 1)


def _sigmoid(xp: ModuleType, values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values) if xp is np else xp.sigmoid(values)
