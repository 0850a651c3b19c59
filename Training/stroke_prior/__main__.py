"""Trains the stroke prior on the CPU, and writes the weights that the library ships."""

import argparse
import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import voxelflow
from stroke_prior.episodes import Episode, Scenes
from stroke_prior.model import Network, Orthogonal
from stroke_prior.scans import Scans

SHIPPED = Path(voxelflow.__file__).parent / "segmentation/prior/weights.npz"
BATCH, EPISODES = 8, 64
RATES = (0.009, 0.002)  # of the kernels, and of all else
REPORT_EVERY = 100


def turned(rng, features, places):
    """One of the cube's 48 symmetries, and a function that turns the answer back."""
    order, flipped = rng.permutation(3), rng.random(3) < 0.5
    axes = tuple(1 + np.flatnonzero(flipped))
    features = np.flip(features.transpose(0, *(1 + order)), axes)
    places = places[order] * np.where(flipped, -1, 1).astype(np.float32)[:, None]
    return features, places, lambda answer: np.flip(answer, axes).transpose(0, *(1 + np.argsort(order))).copy()


def step(rng, network, episodes):
    """Returns the loss, each structure's Dice, whether each guess of the background is right, and the answers."""
    features, places, terms, truth = zip(*(episode.example() for episode in episodes), strict=True)
    features, places, back = zip(*(turned(rng, *each) for each in zip(features, places, strict=True)), strict=True)
    features = torch.from_numpy(np.stack([np.moveaxis(each, 0, -1) for each in features])).permute(0, 4, 1, 2, 3)
    places, terms, truth = (torch.from_numpy(np.stack(each)) for each in (places, terms, truth))
    answer, background = network(features.contiguous(memory_format=torch.channels_last_3d))
    grid = places.flip(1).transpose(1, 2)[:, None, None]
    weights = functional.grid_sample(answer, grid, padding_mode="border", align_corners=False)[:, :, 0, 0]
    log_odds = weights[:, 0] + (weights[:, 1:] * terms).sum(1)

    is_background = torch.tensor([float(episode.is_background) for episode in episodes])
    is_first = torch.tensor([float(episode.looks == 0) for episode in episodes])
    share = log_odds.sigmoid()
    dice = (2 * (share * truth).sum(1) + 1) / (share.sum(1) + truth.sum(1) + 1)
    # Per voxel of the structure rather than of the box, or thin structures would count for nothing.
    entropy = functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none").mean(1)
    shape_loss = (1 - dice + 0.6 * entropy / (truth.mean(1) + 0.02).sqrt()) * (1 - is_background)
    guess_loss = functional.binary_cross_entropy_with_logits(background, is_background, reduction="none") * is_first
    found = (log_odds > 0).float()
    hard = ((2 * (found * truth).sum(1) + 1) / (found.sum(1) + truth.sum(1) + 1))[is_background == 0]
    right = ((background > 0) == (is_background > 0))[is_first > 0]
    answers = [turn(each) for turn, each in zip(back, answer.detach().numpy(), strict=True)]
    return (shape_loss + 0.35 * guess_loss).mean(), hard.tolist(), right.tolist(), answers


def train(number, options, network, scans, counter):
    """One of the processes. They share the weights and wait for nobody, so a busy core slows only its own."""
    kernels = [layer[0].weight for layer in network.layers.values()]
    rest = [each for each in network.parameters() if not any(each is kernel for kernel in kernels)]
    optimisers = Orthogonal(kernels, RATES[0], 0.03), torch.optim.Adam(rest, RATES[1], (0.9, 0.98))
    rng = np.random.default_rng([number, counter.value])
    scenes, first = Scenes(rng, scans), counter.value
    pool, dices, guesses = [Episode(rng, scenes) for _ in range(EPISODES)], [], []
    while True:
        with counter.get_lock():
            done = counter.value = counter.value + 1
        if done > options.steps:
            return
        chosen = rng.choice(EPISODES, BATCH, replace=False)
        loss, dice, right, answers = step(rng, network, [pool[each] for each in chosen])
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2, error_if_nonfinite=True)
        pace = min((done - first) / 50, 1, (options.steps + 1 - done) / options.settle)
        for optimiser, rate in zip(optimisers, RATES, strict=True):
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()
        for each, answer in zip(chosen, answers, strict=True):
            if not pool[each].advance(answer):
                pool[each] = Episode(rng, scenes)
        dices, guesses = dices + dice, guesses + right
        if done % REPORT_EVERY == 0 or done == options.steps:
            print(f"{time.strftime('%X')} step {done}: Dice {np.mean(dices):.3f}, background {np.mean(guesses):.2f}")
            dices, guesses = [], []
            torch.save((done, network.state_dict()), options.checkpoint)
            network.export(options.output)


def main():
    parser = argparse.ArgumentParser(prog="python -m stroke_prior", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public scans")
    parser.add_argument("--steps", type=int, default=15_500, help="stop at this step, counted from the very first")
    parser.add_argument("--settle", type=int, default=10_000, help="the rate falls to zero over this many last steps")
    parser.add_argument("--checkpoint", type=Path, default=Path("build/stroke_prior.pt"), help="resumed if present")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    parser.add_argument("--leave-out", nargs="*", default=[], help="cases to keep for validation")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    network, done = Network().to(memory_format=torch.channels_last_3d), 0
    if options.checkpoint.exists():
        done, state = torch.load(options.checkpoint)
        network.load_state_dict(state)
    options.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    context = multiprocessing.get_context("fork")
    shared = options, network.share_memory(), Scans(options.data, options.leave_out), context.Value("i", done)
    processes = [context.Process(target=train, args=(number, *shared)) for number in range(options.processes)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))


main()
