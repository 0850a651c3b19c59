"""One segment's contours morphed into each other, by registering their signed distances."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from voxelflow.runtime import Runtime
from voxelflow.slices.blending import path_through
from voxelflow.slices.filling import kernels
from voxelflow.slices.processor import Processor
from voxelflow.slices.registration import MIDDLE, Registration
from voxelflow.slices.sampling_kernels import Planes
from voxelflow.slices.splines import swing_shares

DEPTH_RANGE = 10  # pixels; registration expects values of about 1
DOUBT = 0.4
LEAST_AREA = 0.9  # of the smaller contour
WARPS = (0, 2, 4)


def signed_distance(inside: np.ndarray, pixel: Sequence[float]) -> np.ndarray:
    """Positive inside. A contour that fills its slice is taken to end just beyond the border."""
    if inside.all():
        return signed_distance(np.pad(inside, 1), pixel)[1:-1, 1:-1]
    depth = ndimage.distance_transform_edt(inside, pixel) - ndimage.distance_transform_edt(~inside, pixel)
    return (depth - np.sign(depth) * min(pixel) / 2).astype(np.float32)


class Shapes:
    """The contours on the slices `knots`. Lengths are in units of the smaller side of a pixel."""

    def __init__(
        self, inside: np.ndarray, knots: np.ndarray, spacing: Sequence[float], processor: Processor, runtime: Runtime
    ) -> None:
        self.knots, self.spacing, self.processor = knots, spacing, processor
        self.depths = np.stack(runtime.map(lambda knot: signed_distance(inside[knot], spacing[1:]), knots.tolist()))
        self.motions = dict(enumerate(runtime.map(self._motion, range(len(knots) - 1))))

    def _motion(self, gap: int) -> Planes:
        length = float(self.knots[gap + 1] - self.knots[gap]) * self.spacing[0]
        first, second = self.depths[gap : gap + 2]
        # The user joined these contours, so they may move at least as far as they are apart.
        length = max(
            length,
            4 * float(np.maximum(-first[second > 0].max(), -second[first > 0].max()) + min(first.max(), second.max())),
        )
        registration = Registration(self.processor, [length / side for side in self.spacing[1:]], 1.0, MIDDLE, WARPS)
        pair = self.processor.upload(self.depths[gap : gap + 2] / DEPTH_RANGE)
        return registration.descent(registration.pyramid(pair), DOUBT)

    def between(self, gap: int) -> np.ndarray:
        """The signed distances on the slices strictly between two knots."""
        processor, near = self.processor, np.arange(gap - 1, gap + 3).clip(0, len(self.knots) - 1)
        depths, path = processor.upload(self.depths[near]), path_through(processor, self.motions, gap)
        before, length, after = np.diff(self.knots[near]).tolist()
        # Chords through the neighbouring knots: a spline's slopes would magnify the jitter of close ones.
        slopes = np.array([[-1, 0, 1, 0], [0, -1, 0, 1]]) * length / np.array([[before + length], [length + after]])
        swings = np.where([[before], [after]], slopes - [0, -1, 1, 0], 0)
        ratios = [length / beyond if beyond else 0.0 for beyond in (before, after)]
        out = processor.empty(length - 1, depths.shape)
        for step, plane in enumerate(out, 1):
            swing = processor.upload(swing_shares(s := step / length) @ swings)
            processor.run(kernels.morph, plane.shape, depths, path, s, swing, *ratios, plane)
        between = processor.download(out)
        least = int(LEAST_AREA * np.count_nonzero(self.depths[gap : gap + 2] > 0, (1, 2)).min())
        for plane in between if least else ():
            # The slightest misfit would wipe out walls one pixel thick.
            if np.count_nonzero(plane > 0.25) < least:
                deepest = plane >= max(np.partition(plane, -least, None)[-least], -1)
                np.maximum(plane, 0.5, out=plane, where=deepest)
        return between
