"""How far to trust a gap's motion, pixel by pixel.

Five gates from 0 to 1 steer `blending`: the share that stays in place, how much trajectories bend, how much
intensities follow a spline in place and in motion, and how much unpredictable detail is softened. Each is a logistic
function of the same few ratios, which have no unit and do not depend on the intensity scale.
"""

import json
from pathlib import Path

import numpy as np

from voxelflow.slices import blending_kernels, registration_kernels
from voxelflow.slices.processor import Processor
from voxelflow.slices.sampling_kernels import Planes

FLOOR = 0.002  # of the intensity range
STRONGEST = 2.0
# From Training/slice_gates.py: a row for each gate, a column for each plane of `evidence`.
WEIGHTS_PATH = Path(__file__).with_name("gates.json")
WEIGHTS = np.array(json.loads(WEIGHTS_PATH.read_bytes()), np.float32)


def evidence(processor: Processor, pair: Planes, swings: Planes, path: Planes) -> Planes:
    """At half size: a constant, five logarithms of local ratios, and the mean of each where the slices differ."""
    xp, shape, channels = processor.xp, pair.shape[1:], len(pair) // 2
    warped, sizes = xp.empty_like(pair), xp.zeros((9, *shape), pair.dtype)
    processor.run(registration_kernels.warp_pair, shape, channels, pair, path[2:4], 0.5, warped)
    processor.run(blending_kernels.add_contrasts, shape, channels, pair, sizes[:3])
    processor.run(blending_kernels.add_contrasts, shape, channels, warped, sizes[3:6])
    before, across, after = path.reshape(3, 2, *shape)
    sizes[6], sizes[7] = (abs(before - across) + abs(after - across)).sum(0) / 2, abs(across).sum(0)
    sizes[8] = abs(swings).sum(0)
    sizes = processor.smoothed(processor.smoothed(processor.halved(sizes)))
    change, detail_change, detail, moved_change, moved_detail_change, moved_detail = sizes[:6] / channels + FLOOR
    ratios = (
        (detail_change - 0.75 * FLOOR) / detail,  # low where fine texture stays in place, or there is none
        moved_change / change,
        moved_detail_change / moved_detail,
        (sizes[6] + 0.3) / (sizes[7] + 0.5),  # low where the neighbouring gaps move alike
        (sizes[8] / channels + FLOOR) / change,  # low where intensities change steadily in place
    )
    local = xp.log(xp.stack(ratios)).clip(-STRONGEST, STRONGEST)
    weight = (change - FLOOR) + 1e-9
    overall = (local * weight).sum((1, 2), keepdims=True) / weight.sum()
    return xp.concatenate([xp.ones_like(local[:1]), local, xp.broadcast_to(overall, local.shape)])


def gates(processor: Processor, pair: Planes, swings: Planes, path: Planes) -> Planes:
    xp = processor.xp
    odds = xp.einsum("ge,eyx->gyx", processor.upload(WEIGHTS), evidence(processor, pair, swings, path))
    return processor.doubled(xp.ascontiguousarray(1 / (1 + xp.exp(-odds))), pair.shape)
