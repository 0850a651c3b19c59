"""The axis along which a volume's slices are stacked. Needs only NumPy."""

from collections.abc import Sequence

import numpy as np

from voxelflow.errors import InputError


def axis_of(axis: int | None, spacing: Sequence[float]) -> int:
    """The given axis, or the coarsest; of equals, the first."""
    if axis is None:
        return next(n for n, step in enumerate(spacing) if step > 0.999 * max(spacing))
    if not (isinstance(axis, int | np.integer) and -len(spacing) <= axis < len(spacing)):
        raise InputError(f"axis is {axis!r}; give one from 0 to {len(spacing) - 1}, in the array's order.")
    return int(axis) % len(spacing)


def slice_axis(sizes: Sequence[int], steps: Sequence[float]) -> int:
    """Slices are stacked along an axis of one voxel, or else along a clearly thicker one, or else along the first."""
    return max(range(3), key=lambda n: (sizes[n] == 1, sizes[n] > 1 and steps[n] * (1.05 if n == 0 else 1)))
