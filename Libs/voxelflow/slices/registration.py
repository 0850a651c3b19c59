"""Symmetric, curvature-regularised registration of two slices, coarse to fine (Horváth ch. 4, equation 2).

Any two slices can be made to look alike by a large enough motion, and following such a motion is worse than
following none. So differences count in units of what stays unexplained around them, and motion is pulled towards zero.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from voxelflow.slices import registration_kernels as kernels
from voxelflow.slices.processor import Processor
from voxelflow.slices.sampling_kernels import Planes

ENDS_AND_MIDDLE = (0.0, 0.5, 1.0)
MIDDLE = (0.5,)

COARSEST_SIDE = 12
CURVATURE, TENSION = 0.15, 0.1
DOUBT = 0.4  # the cost of moving as far as the slices are apart
LEAST_DOUBT = 0.02
USUAL_UNEXPLAINED = 0.2
NOISE = 0.03


@dataclass(frozen=True)
class PlaneRegistration:
    """`gap` is the slices' distance in pixel heights and in pixel widths; `points` are where they are compared."""

    processor: Processor
    gap: Sequence[float]
    stiffness: float
    points: Sequence[float]
    warps: Sequence[int] = (1, 2, 4)  # at full size, at half size, and so on; the last goes for the rest
    most_levels: int = 16

    def motion(self, pair: Planes) -> Planes:
        """From the first slice to the second. `pair` holds the channels of each in turn, with a range of about 1."""
        pyramid = self.pyramid(pair)
        if len(pyramid) < 3:
            return self.descent(pyramid, 1.0)
        # Slices that a free motion matches almost perfectly show the same thing, however far it went.
        scout = dataclasses.replace(self, gap=[side / 2 for side in self.gap], points=MIDDLE, warps=(0, self.warps[-1]))
        unexplained = self._unexplained(pyramid[1], scout.descent(pyramid[1:], LEAST_DOUBT))
        return self.descent(pyramid, min(max((unexplained / USUAL_UNEXPLAINED) ** 2, LEAST_DOUBT), 1.0))

    def pyramid(self, pair: Planes) -> list[Planes]:
        """Each level has its shading halved, so that a change of brightness passes less for motion."""
        processor, levels = self.processor, [pair]
        while max(levels[-1].shape[1:]) >= COARSEST_SIDE and len(levels) < self.most_levels:
            levels.append(processor.halved(levels[-1]))
        return [
            fine - processor.doubled(processor.smoothed(coarse) / 2, fine.shape)
            for fine, coarse in itertools.pairwise(levels)
        ] + levels[-1:]

    def descent(self, pyramid: list[Planes], doubt: float) -> Planes:
        """The motion, with `doubt` times the usual pull towards zero."""
        motion = self.processor.xp.zeros((2, *pyramid[-1].shape[1:]), pyramid[-1].dtype)
        for level, pair in reversed(list(enumerate(pyramid))):
            if level < len(pyramid) - 1:
                motion = self.processor.doubled(2 * motion, pair.shape)
            prior = [doubt * DOUBT * (2**level / side) ** 2 for side in self.gap]
            for _ in range(self.warps[min(level, len(self.warps) - 1)]):
                motion = self._improved(pair, motion, prior)
        return motion

    def _unexplained(self, pair: Planes, motion: Planes) -> float:
        warped, channels = self.processor.xp.empty_like(pair), len(pair) // 2
        self.processor.run(kernels.warp_pair, pair.shape, channels, pair, motion, 0.5, warped)
        after, before = (float(((planes[channels:] - planes[:channels]) ** 2).sum()) for planes in (warped, pair))
        return after / before if before else 1.0

    def _improved(self, pair: Planes, motion: Planes, prior: list[float]) -> Planes:
        """One Gauss-Newton step."""
        processor, xp, shape, channels = self.processor, self.processor.xp, pair.shape[1:], len(pair) // 2
        warped, factors, mismatch = (
            xp.empty_like(pair),
            xp.zeros((3, *shape), pair.dtype),
            xp.zeros((6, *shape), pair.dtype),
        )
        for s in self.points:
            processor.run(kernels.warp_pair, shape, channels, pair, motion, s, warped)
            for channel in range(channels):
                processor.run(kernels.linearise, shape, warped, channel, channel + channels, s, factors)
                processor.run(kernels.add_products, shape, factors, mismatch)
        misfit = processor.doubled(processor.smoothed(processor.halved(mismatch[5:])), shape)
        curvature, tension = CURVATURE * self.stiffness, TENSION * self.stiffness
        floor, damping = NOISE**2 * len(self.points) * channels, 48 * curvature + 6 * tension
        system = processor.empty(7, shape)
        processor.run(
            kernels.weigh, shape, processor.smoothed(mismatch[:5]), misfit, motion, floor, *prior, damping, system
        )
        current, previous, bent = xp.zeros((3, 2, shape[0], shape[1] + 2), pair.dtype)
        current[..., 1:-1] = motion
        processor.run(kernels.relax, shape, current, previous, bent, system, curvature, tension)
        return xp.ascontiguousarray(current[..., 1:-1])
