"""One minimisation problem, as every method receives it, and what it returns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.solver.stars import StarTree
from voxelflow.solver.terms import Term
from voxelflow.solver.tiles import TileGrid


class CostSource(Protocol):
    """Supplies costs tile by tile, so that they need never exist for the whole volume."""

    @property
    def candidates(self) -> np.ndarray:
        """Bool (tiles, labels). A label that is no candidate in a tile is forbidden there."""

    def fill(self, tiles: np.ndarray, labels: np.ndarray, out: np.ndarray) -> float:
        """Write the costs of (tile, label) pairs, sorted by tile, into rows of `out`; +inf forbids.

        Returns whatever energy was taken out of those costs. Called from several threads.
        """


@dataclass(frozen=True)
class Problem:
    """Volumes are 3-D here; a 2-D problem has one slice."""

    grid: TileGrid
    costs: CostSource
    terms: list[Term]
    stars: list[StarTree]
    mask: np.ndarray | None

    @property
    def label_count(self) -> int:
        return int(self.costs.candidates.shape[1])

    @functools.cached_property
    def members(self) -> np.ndarray:
        """(terms + stars, labels): each label's weight in each group."""
        rows = [term.members for term in self.terms] + [star.members for star in self.stars]
        return np.array(rows, np.float32).reshape(-1, self.label_count)

    @functools.cached_property
    def unit(self) -> float:
        """The energy of one voxel's face on a typical boundary; 0 without boundary terms."""
        unit = max((term.typical_weight * max(term.axis_scale) for term in self.terms), default=0.0)
        if unit and not 1e-30 < unit < 1e30:
            raise InputError("smoothness over spacing is too extreme for float32; rescale it and the costs towards 1.")
        return unit

    @functools.cached_property
    def distances(self) -> np.ndarray:
        """(labels, labels): how many groups a jump between two labels crosses, plus a little for any jump.

        A shared voxel is rounded to its median: the present label with the least expected distance. For
        unordered labels that is the largest share; for ordered ones it thresholds each level at one half.
        """
        distances = 0.01 * (1 - np.eye(self.label_count, dtype=np.float32))
        for members in self.members:
            distances += abs(members - members[:, None])
        return distances


@dataclass(frozen=True)
class Certificate:
    energy: float
    lower_bound: float
    gap: float
    converged: bool
    iterations: int


@dataclass(frozen=True, eq=False)
class Solution(Certificate):
    """What `solve` returns.

    Attributes
    ----------
    labels
        int16 index into the costs; -1 outside the mask.
    energy, lower_bound
        The energy of `memberships`, and a value that no memberships can beat.
    gap
        Their difference, over the boundary part of the energy.
    converged
        Whether the gap reached `tol`, in total and in every tile.
    device, device_reason
        "cpu" or "cuda", and why.
    star_violations
        Voxels that break a star shape because seeds, or other stars, contradict it.
    """

    labels: np.ndarray = field(repr=False)
    device: str
    device_reason: str
    star_violations: int
    build_memberships: Callable[[], np.ndarray] = field(repr=False)
    state: Any = field(repr=False)

    @functools.cached_property
    def memberships(self) -> np.ndarray:
        """float32, shaped like the costs; zero outside the mask. Built on first use."""
        return self.build_memberships().reshape(-1, *self.labels.shape)

    @property
    def hints(self) -> tuple[Hint, ...]:
        hints = []
        if self.star_violations:
            text = "Some strokes contradict a star shape. The strokes were kept, so the shape is broken there."
            hints.append(Hint(text, "star-broken"))
        if not self.converged:
            text = "The solver stopped after {iterations} iterations at a gap of {gap:.2%}."
            hints.append(Hint(text, "not-converged", iterations=self.iterations, gap=self.gap))
        return tuple(hints)
