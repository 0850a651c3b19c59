"""The shipped network: a residual U-Net. `Training/stroke_prior` defines and trains the same one."""

import functools
from pathlib import Path

import numpy as np

from voxelflow.compute.network import Convolution, unfolded

WEIGHTS = Path(__file__).with_name("weights.npz")


@functools.cache
def _layers() -> dict[str, Convolution]:
    with np.load(WEIGHTS) as stored:
        names = [name.removesuffix("_bias") for name in stored if name.endswith("_bias")]
        return {name: Convolution.of(stored[name], stored[f"{name}_bias"]) for name in names}


def second_opinion(features: np.ndarray) -> np.ndarray:
    """The coefficients for the view turned and mirrored, turned back. Their errors differ from those of `answer`."""
    turned = features[:, ::-1, ::-1, ::-1].transpose(0, 2, 3, 1)
    return answer(turned)[0].transpose(0, 3, 1, 2)[:, ::-1, ::-1, ::-1]


def answer(features: np.ndarray) -> tuple[np.ndarray, float]:
    """A belief's coefficients, and the log-odds that the strokes mark the background rather than a structure."""
    layers, skips, x = _layers(), [], np.moveaxis(features, 0, -1)

    def deepened(x: np.ndarray, name: str) -> np.ndarray:
        return x + np.maximum(layers[name](x), 0)

    for level in "123":
        skips.append(x := deepened(np.maximum(layers["down" + level](x), 0), "in" + level))
    x = deepened(deepened(x, "middle"), "out3")
    background = layers["background"](x.mean((0, 1, 2), keepdims=True)).item()
    for level in "21":
        x = deepened(skips[int(level) - 1] + unfolded(layers["up" + level](x)), "out" + level)
    return np.ascontiguousarray(np.moveaxis(unfolded(layers["answer"](x)), -1, 0)), background
