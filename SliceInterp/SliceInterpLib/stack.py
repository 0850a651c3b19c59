"""Where a volume's slices really lie."""

import itertools

import numpy as np

from VoxelFlowSlicer.scene.grid import Grid

WITHIN_PIXELS = 0.05


def uneven_positions(grid: Grid, axis: int) -> np.ndarray | None:
    """Each slice's distance from the grid's origin, if the parent transform only moves slices along `axis`.

    That is how Slicer loads a DICOM series whose gaps differ: evenly spaced, under an acquisition transform.
    """
    if grid.parent is None or grid.parent.IsLinear() or grid.shape[axis] < 2:
        return None
    sides = [range(size) if each == axis else (0, size - 1) for each, size in enumerate(grid.shape)]
    corners = np.array(list(itertools.product(*sides)), float)
    corners = corners[np.argsort(corners[:, axis], kind="stable")]
    linear, origin, transform = grid.matrix[:3, 2::-1], grid.matrix[:3, 3], grid.parent.GetTransformToParent()
    moved = np.array([transform.TransformPoint(point) for point in corners @ linear.T + origin])
    shifts = ((moved - origin) @ np.linalg.inv(linear).T - corners).reshape(-1, 4, 3) * grid.spacing
    along = shifts[:, 0, axis]
    if abs(shifts - along[:, None, None] * np.eye(3)[axis]).max() > WITHIN_PIXELS * min(grid.spacing):
        return None
    return np.arange(grid.shape[axis]) * grid.spacing[axis] + along
