"""New slices inside one gap of a stack."""

from collections.abc import Mapping

import numpy as np

from voxelflow.slices import blending_kernels as kernels
from voxelflow.slices import trust
from voxelflow.slices.processor import Processor
from voxelflow.slices.sampling_kernels import Planes
from voxelflow.slices.splines import swing_shares, swing_weights
from voxelflow.slices.stack import PlaneStack

# A slice's weight falls by 0.27 with each step, so this is the spline through the whole stack to five digits.
WHOLE_SPLINE_REACH = 9


def path_through(processor: Processor, motions: Mapping[int, Planes], gap: int) -> Planes:
    """The motions before, across and after a gap, along its trajectories. Without a neighbour, they go straight on."""
    path = processor.xp.concatenate([motions[gap]] * 3)
    for beyond, side, out in ((gap - 1, -0.5, path[:2]), (gap + 1, 0.5, path[4:])):
        if beyond in motions:
            processor.run(kernels.follow, path.shape, motions[gap], motions[beyond], side, out)
    return path


class InPlace:
    """Each pixel blended with itself, on a straight line or a natural cubic spline."""

    def __init__(self, stack: PlaneStack, gap: int, *, cubic: bool) -> None:
        self.stack, self.pair = stack, stack.planes(gap, gap + 1)
        self.channels = len(self.pair) // 2
        self.swings = stack.processor.xp.zeros_like(self.pair)
        if cubic:
            weights = swing_weights(stack.positions, gap, WHOLE_SPLINE_REACH)
            for index in np.flatnonzero(weights.any(0)).tolist():
                change = stack.planes(index) - self.pair[: self.channels]
                self.swings[: self.channels] += float(weights[0, index]) * change
                self.swings[self.channels :] += float(weights[1, index]) * change

    def swing(self, s: float) -> Planes:
        first, second = swing_shares(s).tolist()
        return first * self.swings[: self.channels] + second * self.swings[self.channels :]

    def at(self, s: float) -> Planes:
        first, second = self.pair[: self.channels], self.pair[self.channels :]
        return first + s * (second - first) + self.swing(s)

    def ends(self, s: float) -> np.ndarray:  # noqa: ARG002
        """Where each pixel comes from: y and x in the first slice, then in the second."""
        return np.tile(np.indices(self.pair.shape[1:], np.float32), (2, 1, 1))


class InMotion(InPlace):
    """Each pixel blended along its trajectory. `motions` holds those of this gap and its neighbours."""

    def __init__(self, stack: PlaneStack, gap: int, motions: Mapping[int, Planes], *, cubic: bool) -> None:
        super().__init__(stack, gap, cubic=cubic)
        processor, xp, shape = stack.processor, stack.processor.xp, self.pair.shape
        self.path = path_through(processor, motions if cubic else {gap: motions[gap]}, gap)
        self.gates = xp.zeros((len(trust.WEIGHTS), *shape[1:]), np.float32)
        if cubic:
            self.gates = trust.gates(processor, stack.levelled(self.pair), stack.levelled(self.swings), self.path)
        self.outer = stack.planes(gap - 1, gap + 2)
        self.low, self.high = xp.empty((2, *shape), np.float32)
        processor.run(kernels.local_range, shape, len(self.pair), self.pair, self.low, self.high)
        # Errors add up along a trajectory, so it takes its slopes from the next slices only.
        self.weights = np.pad(swing_weights(stack.positions, gap, 1), ((0, 0), (1, 1)))[:, gap : gap + 4]

    def at(self, s: float) -> Planes:
        processor, shape, channels = self.stack.processor, self.pair.shape, self.channels
        blended, out = processor.empty(3 * channels, shape), processor.empty(channels, shape)
        slices, swings = (self.pair, self.outer, self.low, self.high), (self._weights(s), self.swing(s))
        processor.run(kernels.blend, shape, channels, *slices, self.path, self.gates, s, *swings, blended)
        processor.run(kernels.finish, shape, channels, blended, self.gates, s, out)
        return out

    def ends(self, s: float) -> np.ndarray:
        processor, shape = self.stack.processor, self.pair.shape
        ends = processor.empty(4, shape)
        processor.run(kernels.trace, shape, self.path, self.gates, s, self._weights(s), ends)
        return processor.download(ends)

    def _weights(self, s: float) -> Planes:
        return self.stack.processor.upload(swing_shares(s) @ self.weights)
