"""What the network sees of one structure in one box, and what its answer means."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from voxelflow.imaging.boxes import Box, box_shape, inside
from voxelflow.imaging.filters import interpolated, resized
from voxelflow.imaging.geodesic import geodesic_distance
from voxelflow.segmentation.prior.look import TERMS, Look

Lattice = Sequence[np.ndarray]  # ascending indices along each axis
CELLS = 32  # along each side of a box, whatever its size
SAMPLES_PER_CELL = 2
FEATURES = 16
RULED_OUT = -12.0  # log-odds outside the box
STROKE_SAMPLES = 4000


@dataclass(frozen=True)
class Subject:
    """One structure. `own` and `others` are (3, n) voxels of its strokes, and of strokes that it must avoid."""

    read: Callable[[Lattice], np.ndarray]  # float32 (channels, k, j, i), NaN where there is no image
    limits: Box
    spacing: np.ndarray
    own: np.ndarray
    own_values: np.ndarray  # (channels, n)
    others: np.ndarray
    other_values: np.ndarray


@dataclass(frozen=True)
class Belief:
    """Log-odds of a structure at any voxel of `box`: a coarse shape, plus coarse weights on the voxel's own look.

    So an outline lands on the image's edge, and a vessel may be thinner than a cell.
    """

    box: Box
    look: Look
    coefficients: np.ndarray  # (1 + TERMS, cells, cells, cells)

    def log_odds(self, lattice: Lattice, values: np.ndarray) -> np.ndarray:
        """At a lattice on which the image has these values."""
        out = np.full(values.shape[1:], RULED_OUT, np.float32)
        ends = (np.searchsorted(along, (side.start, side.stop)) for along, side in zip(lattice, self.box, strict=True))
        part = tuple(slice(*each) for each in ends)
        if out[part].size:
            places = self.places([along[side] for along, side in zip(lattice, part, strict=True)])
            total = interpolated(self.coefficients[0], places)
            for weights, term in zip(self.coefficients[1:], self.look.terms(values[:, *part]), strict=True):
                total += np.multiply(term, interpolated(weights, places), out=term)
            out[part] = total
        return out

    def places(self, lattice: Lattice) -> list[np.ndarray]:
        """In cells."""
        sides = zip(lattice, self.box, self.coefficients.shape[1:], strict=True)
        return [(along - side.start + 0.5) * cells / (side.stop - side.start) - 0.5 for along, side, cells in sides]


class View:
    """The network's input, (FEATURES, cells, cells, cells). It is the same for any scale and offset of the image."""

    def __init__(self, subject: Subject, box: Box, earlier: Belief | None, cells: int = CELLS) -> None:
        self.box, self.shape = box, (cells,) * 3
        self.lattice = [spread(side, SAMPLES_PER_CELL * cells) for side in box]
        self.values = subject.read(self.lattice)
        estimate = None if earlier is None else probability(earlier.log_odds(self.lattice, self.values))
        own, others = (inside(voxels, box) for voxels in (subject.own, subject.others))
        own_values = subject.own_values[:, own] if own.any() else subject.own_values
        self.look = Look.of(self.values, _few(own_values), _few(subject.other_values[:, others]), estimate)
        self.terms = self.look.terms(self.values)

        sizes = np.array(box_shape(box))
        steps = (sizes * subject.spacing)[sizes > 1]
        self._steps = np.ones(3)
        self._steps[sizes > 1] = steps / np.exp(np.log(steps).mean()) if len(steps) else 1
        signed, size, by_strokes, by_estimate = (resized(term, self.shape) for term in self.terms)
        texture = np.sqrt(np.maximum(resized(self.terms[0] ** 2, self.shape) - signed * signed, 0) + np.float32(1e-4))
        marked, avoided = self._cells(subject.own[:, own]), self._cells(subject.others[:, others])
        foreign = np.clip(0.3 - (by_strokes + by_estimate), 0.03, 2)
        self.features = np.stack([
            2 * signed,
            np.tanh(5 * signed),
            signed / (1.1 - abs(signed)) / 2,
            3 * size - 1,
            4 * texture,
            2 * by_strokes,
            2 * by_estimate,
            np.zeros(self.shape, np.float32) if estimate is None else 2 * resized(estimate, self.shape) - 1,
            2 * marked,
            2 * avoided,
            self._nearness(marked, 0.25, None, 2),
            self._nearness(avoided, 0.25, None, 2),
            self._nearness(marked, 0.03, 3 * signed, 4),
            self._nearness(avoided, 0.03, 3 * signed, 4),
            self._nearness(marked, foreign, None, 4),
            self._nearness(avoided, np.clip(0.3 + by_strokes + by_estimate, 0.03, 2), None, 2),
        ], dtype=np.float32)  # fmt: skip

    def belief(self, answer: np.ndarray) -> Belief:
        return Belief(self.box, self.look, answer[: 1 + TERMS])

    def _cells(self, voxels: np.ndarray) -> np.ndarray:
        """1 in every cell that a voxel's middle lies in, or that has its middle in a voxel."""
        sizes = np.array(box_shape(self.box))
        coarse = np.minimum(sizes, self.shape)
        corner = np.array([[side.start] for side in self.box])
        marks = np.zeros(coarse, np.float32)
        marks[tuple(((voxels - corner + 0.5) * (coarse / sizes)[:, None]).astype(int))] = 1
        for axis, (count, cells) in enumerate(zip(coarse, self.shape, strict=True)):
            marks = marks.take(((np.arange(cells) + 0.5) * count / cells).astype(int), axis)
        return marks

    def _nearness(
        self, marks: np.ndarray, toll: np.ndarray | float, relief: np.ndarray | None, sweeps: int
    ) -> np.ndarray:
        """2 on the marks, falling towards 0 along the cheapest path."""
        if not marks.any():
            return marks
        return 2 / (1 + geodesic_distance(self.shape, np.flatnonzero(marks), toll, relief, self._steps, sweeps))


def probability(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2


def spread(side: slice, most: int) -> np.ndarray:
    """At most so many indices, evenly along a side."""
    size = side.stop - side.start
    return side.start + ((np.arange(min(size, most)) + 0.5) * size / min(size, most)).astype(int)


def _few(values: np.ndarray) -> np.ndarray:
    return values[:, :: values.shape[1] // STROKE_SAMPLES + 1]
