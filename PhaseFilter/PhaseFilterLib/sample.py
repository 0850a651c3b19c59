"""A generated sample as a Siemens scanner stores it: three echoes of a slab with veins, in a strong field."""

import numpy as np

from PhaseFilterLib.loading import add_loaded
from PhaseFilterLib.settings import Origin
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.sequences import shown
from VoxelFlowSlicer.scene.views import show_alone

NAME = "VoxelFlowPhase"
MAGNITUDE_ROLE = "VoxelFlow.SampleMagnitude"  # which the panel chooses with the phase
SHAPE, SPACING = (12, 128, 128), (1.5, 0.5, 0.5)
ECHO_TIMES = [7.0, 14.0, 21.0]


def _millimetres() -> list[np.ndarray]:
    return [(index - size / 2) * step for index, size, step in zip(np.indices(SHAPE), SHAPE, SPACING, strict=True)]


def head() -> np.ndarray:
    _z, y, x = _millimetres()
    return np.hypot(x / 26, y / 30) < 1


def veins() -> np.ndarray:
    """Their frequency in Hz."""
    z, y, x = _millimetres()
    frequency = np.exp(-((x - np.sin(y / 6)) ** 2 / 0.5 + z**2 / 40))
    for number, height in enumerate(range(-20, 21, 5)):
        across = y - height - 0.02 * x**2 * np.sign(height) - np.sin(x / 3 + number)
        frequency = np.maximum(frequency, np.exp(-(across**2 / 0.3 + (z - 5 * np.cos(2 * number) - x / 9) ** 2 / 5)))
    return 10 * frequency * head()


def signal() -> np.ndarray:
    """(echoes, k, j, i)."""
    z, y, x = _millimetres()
    field = 2 * x + 0.06 * y**2 + 1.5 * z + 120 * np.exp(-(x**2 + (y - 34) ** 2) / 300)
    seconds = np.reshape(ECHO_TIMES, (-1, 1, 1, 1)) / 1000
    noise = np.random.default_rng(0).normal(0, 12, (2, len(seconds), *SHAPE))
    clean = 800 * head() * np.exp(seconds * (2j * np.pi * (field + veins()) - 25 - veins()) + 0.05j * y)
    return clean + noise[0] + 1j * noise[1]


def load() -> tuple[Node, Node]:
    """The phase, on screen, and the magnitude."""
    values, matrix, origin = signal(), np.diag([*SPACING[::-1], 1]), Origin(echo_times=ECHO_TIMES)
    phase = np.floor((np.angle(values) / np.pi + 1) * 2048) % 4096
    nodes = (
        add_loaded(phase.astype(np.int16), matrix, NAME, origin),
        add_loaded(abs(values).astype(np.int16), matrix, f"{NAME} magnitude", origin),
    )
    nodes[0].SetNodeReferenceID(MAGNITUDE_ROLE, nodes[1].GetID())
    show_alone(shown(nodes[0]))
    return nodes
