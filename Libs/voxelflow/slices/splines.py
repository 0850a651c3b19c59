"""Natural cubic splines through unevenly spaced slices, as weights on the slices."""

import numpy as np


def slope_weights(positions: np.ndarray, knot: int, reach: int) -> np.ndarray:
    """The slope at `knot` of the spline through the slices within `reach` of it, as a weight for every slice."""
    start = max(0, min(knot - reach, len(positions) - 2 * reach - 1))
    near = positions[start : start + 2 * reach + 1]
    differences = np.diff(np.eye(len(near)), axis=0)
    sums, gaps = abs(differences), np.diff(near)[:, None]
    matrix = sums.T @ (sums / gaps) + np.diag((sums / gaps).sum(0))
    weights = np.zeros(len(positions))
    weights[start : start + len(near)] = np.linalg.solve(matrix, 3 * sums.T @ (differences / gaps**2))[knot - start]
    return weights


def swing_weights(positions: np.ndarray, gap: int, reach: int) -> np.ndarray:
    """How far the spline's slopes at the two ends of a gap depart from the straight line: shape (2, slices).

    A slice has the same slope in the gaps on either side of it, so curves have no kinks at any reach.
    """
    weights = np.stack([slope_weights(positions, knot, reach) for knot in (gap, gap + 1)])
    weights *= positions[gap + 1] - positions[gap]
    weights[:, gap : gap + 2] -= (-1, 1)
    return weights


def swing_shares(s: float | np.ndarray) -> np.ndarray:
    """What each end's swing adds to the straight line at the share `s` of a gap (Hermite's basis)."""
    return s * (1 - s) * np.array([1 - s, -s])
