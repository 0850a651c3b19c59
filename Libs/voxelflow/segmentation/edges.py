"""The smoothness field: outlines are cheap where the image has an edge."""

import numpy as np

from voxelflow.compiled import kernel, kernel_input
from voxelflow.options import SegmentOptions
from voxelflow.runtime import Runtime
from voxelflow.segmentation.picture import Picture
from voxelflow.segmentation.strokes import Region, box_shape
from voxelflow.solver.terms import Field

VOXELS_PER_TASK = 200_000


def edge_field(picture: Picture, region: Region, noise: np.ndarray, options: SegmentOptions, runtime: Runtime) -> Field:
    """From 1 where the image is flat down to `edge_floor`.

    The image's slope is measured by the forward differences that the solver uses for outlines, in noise levels.
    """
    field = np.zeros(box_shape(region.box), np.float32)
    per_voxel = region.spacing / min(region.spacing[np.array(field.shape) > 1], default=1)
    depth = region.box[0]

    def fill(start: int, stop: int) -> float:
        part = field[start:stop]
        slab = picture.read((slice(depth.start + start, min(depth.start + stop + 1, depth.stop)), *region.box[1:]))
        for channel, level in zip(slab, noise, strict=True):
            scale = tuple((1 / (level * per_voxel)).astype(np.float32))
            add_squared_slope(kernel_input(channel, np.float32), 0, scale, part)
        if region.inside is not None:
            np.nan_to_num(part, copy=False)  # the mask's border is no edge
        slope = np.sqrt(part) * (options.edge_sensitivity / len(noise) ** 0.5)
        falling = np.exp(-slope) if options.edge_term == "exponential" else 1 / (1 + slope)
        np.add(options.edge_floor, (1 - options.edge_floor) * falling, out=part)
        return float(part.sum())

    total = sum(runtime.map_ranges(fill, len(field), VOXELS_PER_TASK // field[0].size))
    return Field(field, 1.0, total / field.size)


@kernel
def add_squared_slope(image: np.ndarray, start: int, scale: tuple[np.float32, ...], out: np.ndarray) -> None:
    depth, height, width = image.shape
    for k in range(start, start + len(out)):
        for j in range(height):
            here, target = image[k, j], out[k - start, j]
            next_k, next_j = image[min(k + 1, depth - 1), j], image[k, min(j + 1, height - 1)]
            for i in range(width):
                target[i] += (scale[0] * (next_k[i] - here[i])) ** 2 + (scale[1] * (next_j[i] - here[i])) ** 2
            for i in range(width - 1):
                target[i] += (scale[2] * (here[i + 1] - here[i])) ** 2
