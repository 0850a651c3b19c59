"""Gradient descent. The only module that imports PyTorch.

Arrays cross over by DLPack: PyTorch 2.2, the last for Intel macOS, has no `from_numpy` beside NumPy 2.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch

from voxelflow.cord.mdgru.network import logits_of, loss_of
from voxelflow.cord.options import TrainCordOptions

Batches = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]

WARM_UP, DROPCONNECT = 30, 0.1
MOMENTS = ("exp_avg", "exp_avg_sq")


def descend(
    state: dict[str, np.ndarray], names: list[str], batches: Batches, settings: TrainCordOptions, threads: int
) -> Iterator[int]:
    """Adam on the named weights, yielding the count of steps done. `state` always holds all it takes to go on."""
    weights = {name: torch.from_dlpack(state[name]).requires_grad_() for name in names}
    optimiser = torch.optim.Adam(weights.values(), betas=(0.9, 0.99))
    done = int(state.get("done", 0))
    for name, weight in weights.items():
        moments = {key: state.setdefault(f"{key}_{name}", np.zeros_like(state[name])) for key in MOMENTS}
        optimiser.state[weight] = {key: torch.from_dlpack(moment) for key, moment in moments.items()}
        optimiser.state[weight]["step"] = torch.tensor(float(done))
    callers_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        for step in range(done, settings.steps):
            # Each step has its own seed, so a resumed run draws what an unbroken one would.
            random = np.random.default_rng([settings.seed, step])
            inputs, truth = map(torch.from_dlpack, batches(random))
            thinned = {name: _dropped(part, random) if "state" in name else part for name, part in weights.items()}
            optimiser.zero_grad()
            loss_of(torch, logits_of(torch, thinned, inputs).log_softmax(1), truth).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1)
            pace = min((step + 1) / WARM_UP, 1) * math.cos(step / settings.steps * math.pi / 2) ** 2
            optimiser.param_groups[0]["lr"] = settings.learning_rate * pace
            optimiser.step()
            state["done"] = np.array(step + 1)
            yield step + 1
    finally:
        torch.set_num_threads(callers_threads)


def _dropped(weight: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    kept = (random.random(tuple(weight.shape)) >= DROPCONNECT).astype(np.float32)
    return weight * torch.from_dlpack(kept) / (1 - DROPCONNECT)
