"""One segment's contours morphed into each other, by registering their signed distances."""

from collections.abc import Sequence

import numpy as np

from voxelflow.imaging.boxes import Box, box_shape
from voxelflow.slices.blending import path_through
from voxelflow.slices.filling import kernels
from voxelflow.slices.processor import Processor
from voxelflow.slices.registration import MIDDLE, PlaneRegistration
from voxelflow.slices.sampling_kernels import Planes
from voxelflow.slices.splines import swing_shares

DEPTH_RANGE = 10  # pixels; registration expects values of about 1
DOUBT = 0.4
FAR = 6  # pixels
LEAST_AREA = 0.9  # of the smaller contour
NEAR_WARPS, FAR_WARPS = (0, 2), (0, 2, 4)


class Shapes:
    """`depths` are the signed distances on the slices `knots`, in units of the smaller side of a pixel."""

    def __init__(self, depths: np.ndarray, knots: np.ndarray, spacing: Sequence[float], processor: Processor) -> None:
        self.depths, self.knots, self.spacing, self.processor = depths, knots, spacing, processor
        self.planes = processor.upload(depths)
        self.halved = processor.halved(self.planes) / DEPTH_RANGE
        self.motions = {gap: self._motion(gap) for gap in range(len(knots) - 1)}

    def _motion(self, gap: int) -> Planes:
        """At half size."""
        length = float(self.knots[gap + 1] - self.knots[gap]) * self.spacing[0]
        first, second = self.depths[gap : gap + 2]
        # The user joined these contours, so they may move at least as far as they are apart.
        apart = max(-first[second > 0].max(), -second[first > 0].max()) + min(first.max(), second.max())
        sides = [max(length, 4 * float(apart)) / side / 2 for side in self.spacing[1:]]
        registration = PlaneRegistration(self.processor, sides, 1.0, MIDDLE, FAR_WARPS if apart > FAR else NEAR_WARPS)
        return registration.descent(registration.pyramid(self.halved[gap : gap + 2]), DOUBT)

    def between(self, gap: int, box: Box) -> np.ndarray:
        """The signed distances within `box`, on the slices strictly between two knots."""
        processor, near = self.processor, np.arange(gap - 1, gap + 3).clip(0, len(self.knots) - 1)
        path = processor.doubled(2 * path_through(processor, self.motions, gap), self.depths.shape)
        before, length, after = np.diff(self.knots[near]).tolist()
        # Chords through the neighbouring knots: a spline's slopes would magnify the jitter of close ones.
        slopes = np.array([[-1, 0, 1, 0], [0, -1, 0, 1]]) * length / np.array([[before + length], [length + after]])
        swings = np.where([[before], [after]], slopes - [0, -1, 1, 0], 0)
        swings = processor.upload(swing_shares(np.arange(1, length) / length).T @ swings)
        ratios = [length / beyond if beyond else 0.0 for beyond in (before, after)]
        out, depths = processor.empty(length - 1, box_shape(box)), self.planes[near]
        place = (box[0].start, box[1].start, *depths.shape[1:])
        for step, plane in enumerate(out):
            s = (step + 1) / length
            processor.run(kernels.morph, plane.shape, *place, depths, path, s, swings[step], *ratios, plane)
        between = processor.download(out)
        least = int(LEAST_AREA * min(np.count_nonzero(depth > 0) for depth in self.depths[gap : gap + 2]))
        for plane in between if least else ():
            # The slightest misfit would wipe out walls one pixel thick.
            if np.count_nonzero(plane > 0.25) < least:
                deepest = plane >= max(np.partition(plane, -least, None)[-least], -1)
                np.maximum(plane, 0.5, out=plane, where=deepest)
        return between
