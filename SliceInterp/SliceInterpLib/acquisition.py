"""Where a volume's slices really lie.

Slicer loads a DICOM series with uneven gaps or a tilted gantry as a regular volume, under a transform that moves each
slice to its place.
"""

import itertools

import numpy as np

from VoxelFlowSlicer.scene.grid import Grid

WITHIN_PIXELS = 0.05
PROBES = 5  # along each side of a slice; a registration's warp often leaves the corners alone


def real_positions(grid: Grid, axis: int) -> tuple[np.ndarray | None, bool]:
    """Each slice's distance from the grid's origin, or None if the spacing will do; and whether the stack leans."""
    if (shifts := _slice_shifts(grid, axis)) is None:
        return None, False
    positions = np.arange(grid.shape[axis]) * grid.spacing[axis] + shifts[:, axis]
    leans = not _negligible(np.delete(shifts, axis, 1), grid)
    return None if leans and _negligible(np.ptp(np.diff(positions)), grid) else positions, leans


def _slice_shifts(grid: Grid, axis: int) -> np.ndarray | None:
    """In mm along (k, j, i), if the parent transform is a warp that moves each slice as a whole, and not all alike."""
    if grid.parent is None or grid.parent.IsLinear() or grid.shape[axis] < 2:
        return None
    sides = [range(size) if each == axis else np.linspace(0, size - 1, PROBES) for each, size in enumerate(grid.shape)]
    probes = np.array(list(itertools.product(*sides)), float)
    probes = probes[np.argsort(probes[:, axis], kind="stable")]
    linear, origin, transform = grid.matrix[:3, 2::-1], grid.matrix[:3, 3], grid.parent.GetTransformToParent()
    moved = np.array([transform.TransformPoint(point) for point in probes @ linear.T + origin])
    shifts = ((moved - origin) @ np.linalg.inv(linear).T - probes).reshape(-1, PROBES**2, 3) * grid.spacing
    rigid, alike = _negligible(shifts - shifts[:, :1], grid), _negligible(shifts - shifts[:1], grid)
    return shifts[:, 0] if rigid and not alike else None


def _negligible(millimetres: np.ndarray, grid: Grid) -> bool:
    return bool(abs(millimetres).max() < WITHIN_PIXELS * min(grid.spacing))
