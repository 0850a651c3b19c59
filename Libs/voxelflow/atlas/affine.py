"""Affine registration: an exhaustive search over shifts, then Gauss-Newton steps from coarse to fine.

An affine is a 4 x 4 matrix from the scan's millimetres to the atlas's.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft, linalg, ndimage

from voxelflow.atlas.volumes import Lattice, Volume, local_contrast, transformed

WINDOW = 1.3  # of the local contrast, in voxels of each level
STEPS = 12
BLOCK = 1024
SETTLED = 0.03  # voxels
DAMPING = 0.1
LARGEST_STRETCH = 2
TURN = np.radians(25)


def contrast_of(volume: Volume) -> Volume:
    values, steps = volume.values[0], volume.grid.steps
    return Volume(local_contrast(values, np.isfinite(values), WINDOW * steps.min(), steps)[None], volume.grid)


def slopes(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(3, k, j, i); 0 along an axis of one voxel, and beside NaN."""
    out = np.zeros((3, *values.shape), np.float32)
    for axis in np.flatnonzero(np.array(values.shape) > 1):
        out[axis] = np.gradient(values, float(steps[axis]), axis=axis)
    out[np.isnan(out)] = 0
    return out


def turns(shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Rotations to start from, beginning with none."""
    yield np.eye(4)
    for first, second in ((1, 2), (0, 1), (0, 2)):
        if shape[first] > 1 and shape[second] > 1:
            generator = np.zeros((4, 4))
            generator[first, second], generator[second, first] = TURN, -TURN
            yield from (linalg.expm(generator), linalg.expm(-generator))


def best_shifts(scan: Volume, atlas: Volume, affine: np.ndarray, axis: int = 0) -> list[tuple[float, np.ndarray]]:
    """`affine` after the shifts that match the local contrasts most significantly, however little they overlap.

    There is one, with its score, for each peak along `axis`. The best comes first.
    """
    steps = scan.grid.steps
    corners = transformed(atlas.grid.corners, np.linalg.inv(affine))
    shape = np.rint(np.ptp(corners, axis=1) / steps).clip(1).astype(int)
    grid = Lattice(tuple(shape.tolist()), steps, corners.mean(1) - (shape - 1) / 2 * steps)
    fixed, moving = scan.values[0], atlas.at(grid.points(), affine)[0]
    known, moving = np.isfinite(moving), np.nan_to_num(moving)
    full = np.add(fixed.shape, grid.shape) - 1
    padded = [fft.next_fast_len(size, real=True) for size in full]

    def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        spectrum = fft.rfftn(first, padded) * fft.rfftn(np.flip(second), padded)
        return fft.irfftn(spectrum, padded)[tuple(map(slice, full))]

    energy = overlap(fixed**2, known.astype(np.float32)) * overlap(np.ones_like(fixed), moving**2)
    # The correlation times the root of the overlap's size.
    score = overlap(fixed, moving) / (abs(energy) + 1e-3 * energy.max() + 1e-9) ** 0.25
    profile, found = np.moveaxis(score, axis, 0).max((1, 2)), []
    for level in np.flatnonzero(profile == ndimage.maximum_filter1d(profile, 3)):
        layer = score.take(level, axis)
        offset = np.insert(np.unravel_index(layer.argmax(), layer.shape), axis, level) - grid.shape + 1
        shift = np.eye(4)
        shift[:3, 3] = grid.origin - scan.grid.origin - offset * steps
        found.append((float(profile[level]), affine @ shift))
    return sorted(found, key=lambda peak: -peak[0])


def refined(levels: Sequence[tuple[Volume, Volume]], affine: np.ndarray) -> np.ndarray:
    """The best affine nearby. `levels` holds local contrasts of the scan and the atlas."""
    for whole, atlas in levels:
        scan = whole[whole.grid.box_around(transformed(atlas.grid.corners, np.linalg.inv(affine)), whole.grid.steps)]
        fixed, points, steps = scan.values[0], scan.grid.points(), scan.grid.steps
        centre, radius = scan.grid.corners.mean(1), np.ptp(scan.grid.corners, axis=1).max() / 2
        to_unit = np.vstack([np.c_[np.eye(3), -centre] / radius, [0, 0, 0, 1]])
        basis = np.vstack([(points.reshape(3, -1) - centre[:, None]) / radius, np.ones(fixed.size)], dtype=np.float32)
        # The Jacobian and then the misfit, in blocks too small for BLAS to start threads that would fight ours.
        rows = np.zeros((13, fixed.size + -fixed.size % BLOCK), np.float32)
        blocks = rows.reshape(13, -1, BLOCK).swapaxes(0, 1)
        for _ in range(STEPS):
            moving = atlas.at(points, affine)[0]
            for axis, slope in enumerate(slopes((fixed + moving) / 2, steps)):
                np.multiply(slope.ravel(), basis, out=rows[4 * axis : 4 * axis + 4, : fixed.size])
            rows[12, : fixed.size] = np.nan_to_num(fixed - moving).ravel()
            normal, pull = np.hsplit((blocks @ blocks.swapaxes(1, 2)).sum(0, float)[:12], [12])
            damping = (DAMPING * normal.trace() / 12 + 1e-9) * np.eye(12)
            change = np.linalg.solve(normal + damping, pull)
            voxels = abs(change).max() / steps.min()
            moved = affine + affine[:, :3] @ change.reshape(3, 4) @ to_unit / max(voxels, 1)
            stretch = np.linalg.svdvals(moved[:3, :3])
            if max(stretch[0], 1 / stretch[-1]) > LARGEST_STRETCH:
                break
            affine = moved
            if voxels < SETTLED:
                break
    return affine
