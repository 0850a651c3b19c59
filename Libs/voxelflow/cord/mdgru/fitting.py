"""Gradient descent, with checkpoints. The only module that imports PyTorch."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch

from voxelflow.cord.mdgru.network import logits_of, loss_of

State = dict[str, np.ndarray]
Batches = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]

WARM_UP, DROPCONNECT = 30, 0.1
MOMENTS = ("exp_avg", "exp_avg_sq")


def descend(state: State, names: list[str], batches: Batches, steps: int, rate: float, seed: int) -> Iterator[None]:
    """Adam, in place on `state`, which holds all that is needed to go on later. Yields after each step."""
    weights = {name: torch.from_numpy(state[name]).requires_grad_() for name in names}
    optimiser = torch.optim.Adam(weights.values(), betas=(0.9, 0.99))
    done = state.setdefault("step", np.array(0))
    for name, weight in weights.items():
        moments = {key: state.setdefault(f"{key}_{name}", np.zeros_like(state[name])) for key in MOMENTS}
        optimiser.state[weight] = {key: torch.from_numpy(moment) for key, moment in moments.items()}
        optimiser.state[weight]["step"] = torch.tensor(float(done))
    for step in range(done, steps):
        random = np.random.default_rng([seed, step])
        inputs, truth = map(torch.from_numpy, batches(random))
        thinned = {name: _dropped(weight, random) if "state" in name else weight for name, weight in weights.items()}
        optimiser.zero_grad()
        loss_of(torch, logits_of(torch, thinned, inputs).log_softmax(1), truth).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / WARM_UP, 1) * math.cos(step / steps * math.pi / 2) ** 2
        optimiser.step()
        done += 1
        yield


def _dropped(weight: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    return weight * torch.from_numpy(random.random(tuple(weight.shape)) >= DROPCONNECT) / (1 - DROPCONNECT)
