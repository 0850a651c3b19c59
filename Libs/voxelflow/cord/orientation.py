"""Turning arrays of any orientation so that their axes run superior, anterior and right. Needs only NumPy."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from voxelflow.errors import InputError

LETTERS = ("SI", "AP", "RL")


def orientation_of(ijk_to_ras: ArrayLike) -> str:
    """The nearest orientation of a `(k, j, i)` array, from its 3 x 3 or 4 x 4 matrix to RAS."""
    columns = np.asarray(ijk_to_ras, float)[2::-1, 2::-1]
    cosines = columns / np.linalg.norm(columns, axis=0)
    nearest = max(itertools.permutations(range(3)), key=lambda rows: abs(cosines[rows, range(3)]).sum())
    return "".join(LETTERS[row][int(cosines[row, axis] < 0)] for axis, row in enumerate(nearest))


@dataclass(frozen=True)
class Orientation:
    """A caller's grid. A 2-D one counts as one slice."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    reversed_axes: tuple[int, ...]

    @classmethod
    def parse(cls, letters: str | None, shape: tuple[int, ...]) -> Self:
        code = "SAR" if letters is None else "S" * (3 - len(shape)) + str(letters).upper()
        axes = tuple(axis for pair in LETTERS for axis, letter in enumerate(code) if letter in pair)
        if len(code) != 3 or not all(set(code) & set(pair) for pair in LETTERS):
            raise InputError(
                f"orientation is {letters!r}; give the direction in which each array axis runs, as one letter from "
                f"each of {', '.join(LETTERS[-len(shape) :])}."
            )
        return cls((1, *shape)[-3:], axes, tuple(n for n, axis in enumerate(axes) if code[axis] in "IPL"))

    def upright(self, array: np.ndarray) -> np.ndarray:
        """A view, through which the caller's array can also be written."""
        return np.flip((array if array.ndim == 3 else array[None]).transpose(self.axes), self.reversed_axes)

    def spacing(self, spacing: tuple[float, ...]) -> np.ndarray:
        return np.array((1.0, *spacing)[-3:])[list(self.axes)]

    def point(self, indices: np.ndarray) -> np.ndarray:
        forward = np.array((0, *indices)[-3:], float)
        flipped = np.isin(range(3), self.reversed_axes)
        return np.where(flipped, (np.array(self.shape) - 1 - forward)[list(self.axes)], forward[list(self.axes)])

    def slice_numbers(self, upright: np.ndarray) -> list[int]:
        """The caller's indices of these upright slices."""
        return (self.shape[self.axes[0]] - 1 - upright if 0 in self.reversed_axes else upright).tolist()
