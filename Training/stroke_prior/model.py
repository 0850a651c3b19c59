"""The network in PyTorch. `voxelflow.segmentation.prior.network` runs the same one from the exported weights."""

import numpy as np
import torch
from torch import nn

from voxelflow.segmentation.prior.look import TERMS
from voxelflow.segmentation.prior.view import FEATURES

WIDTHS = (32, 64, 80)
GAIN = 4  # lets the last layer reach confident log-odds with small weights


def _normed(inputs, outputs, size, stride=1):
    conv = nn.Conv3d(inputs, outputs, size, stride, padding=size // 2 * (stride == 1), bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs, momentum=0.03))


def _unfolded(x):
    """Each cell's channels become those of its eight parts."""
    n, c, d, h, w = x.shape
    parts = x.permute(0, 2, 3, 4, 1).reshape(n, d, h, w, 2, 2, 2, c // 8).permute(0, 1, 4, 2, 5, 3, 6, 7)
    return parts.reshape(n, 2 * d, 2 * h, 2 * w, c // 8).permute(0, 4, 1, 2, 3)


class Network(nn.Module):
    """A residual U-Net on a half, a quarter and an eighth of the cells along each side."""

    def __init__(self):
        super().__init__()
        a, b, c = WIDTHS
        self.layers = nn.ModuleDict({
            "down1": _normed(FEATURES, a, 2, 2), "in1": _normed(a, a, 3),
            "down2": _normed(a, b, 2, 2), "in2": _normed(b, b, 3),
            "down3": _normed(b, c, 2, 2), "in3": _normed(c, c, 3), "middle": _normed(c, c, 3), "out3": _normed(c, c, 3),
            "up2": _normed(c, 8 * b, 1), "out2": _normed(b, b, 3),
            "up1": _normed(b, 8 * a, 1), "out1": _normed(a, a, 3),
        })  # fmt: skip
        self.answer, self.background = nn.Conv3d(a, 8 * (1 + TERMS), 1), nn.Linear(c, 1)
        nn.init.zeros_(self.answer.weight)
        nn.init.zeros_(self.answer.bias)

    def forward(self, x):
        """Coefficients for each cell, and the log-odds that the strokes are of the background."""
        layers, skips = self.layers, []
        for level in "123":
            x = layers["down" + level](x).relu_()
            x = x + layers["in" + level](x).relu_()
            skips.append(x)
        for name in ("middle", "out3"):
            x = x + layers[name](x).relu_()
        background = self.background(x.mean((2, 3, 4)))[:, 0]
        for level in "21":
            x = skips[int(level) - 1] + _unfolded(layers["up" + level](x))
            x = x + layers["out" + level](x).relu_()
        return GAIN * _unfolded(self.answer(x)), background

    def export(self, path):
        """Kernels as (k, j, i, inputs, outputs), with the normalisation folded in."""
        folded = {name: nn.utils.fuse_conv_bn_eval(*layer.eval()) for name, layer in self.layers.items()}
        pairs = {name: (conv.weight, conv.bias) for name, conv in folded.items()}
        pairs["answer"] = GAIN * self.answer.weight, GAIN * self.answer.bias
        pairs["background"] = self.background.weight[..., None, None, None], self.background.bias
        arrays = {}
        for name, (weight, bias) in pairs.items():
            arrays[name], arrays[name + "_bias"] = weight.permute(2, 3, 4, 1, 0).detach().half(), bias.detach()
        np.savez_compressed(path, version=1, **{name: array.contiguous().numpy() for name, array in arrays.items()})
        self.train()


class Orthogonal(torch.optim.Optimizer):
    """Momentum whose step has all singular values near 1 (Jordan et al., Muon, 2024). It needs fewer examples."""

    def __init__(self, parameters, lr, decay):
        super().__init__(parameters, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.08)
                x = weight.grad.lerp(momentum, 0.92).reshape(len(weight), -1)
                tall = len(x) > x.shape[1]
                x = (x.T if tall else x) / (x.norm() + 1e-9)
                for _ in range(5):
                    square = x @ x.T
                    x = 3.4445 * x + (-4.775 * square + 2.0315 * square @ square) @ x
                x = x.T * (x.shape[1] / len(x)) ** 0.5 if tall else x
                weight.mul_(1 - group["lr"] * group["decay"]).sub_(x.reshape(weight.shape), alpha=group["lr"])
