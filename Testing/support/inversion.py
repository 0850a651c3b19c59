"""Simulated inversion-recovery images of a spinal cord, at the eight inversion times of AMIRA."""

import numpy as np

from support.scenes import ball

TIMES_MS = np.array([97.1, 158.7, 220.2, 281.8, 343.3, 404.9, 466.5, 528.0])
REPETITION_MS = 3000
AIR, CSF, WHITE, GRAY = 1, 2, 3, 4
T1_MS = np.array([1, 1, 4000, 850, 1000])
DENSITY = np.array([0, 0, 1.0, 0.7, 0.8])
SIGNALS = DENSITY * abs(1 - 2 * np.exp(-TIMES_MS[:, None] / T1_MS) + np.exp(-REPETITION_MS / T1_MS))
NOISE = 0.02


def inversion_series(seed=0):
    """(channels, labels)"""
    labels = 1 + sum(ball((96, 96), 48, radius).astype(np.uint8) for radius in (42, 32, 20))
    return SIGNALS[:, labels] + np.random.default_rng(seed).normal(0, NOISE, (8, *labels.shape)), labels
