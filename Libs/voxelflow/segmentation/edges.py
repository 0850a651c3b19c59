"""The smoothness field: outlines are cheap where the image has an edge."""

import numpy as np

from voxelflow.compute.runtime import Runtime
from voxelflow.imaging import edges
from voxelflow.imaging.boxes import box_shape
from voxelflow.options import SegmentOptions
from voxelflow.segmentation.picture import Picture
from voxelflow.segmentation.strokes import Region
from voxelflow.solver.terms import Field


def edge_field(picture: Picture, region: Region, noise: np.ndarray, options: SegmentOptions, runtime: Runtime) -> Field:
    """From 1 where the image is flat down to `edge_floor`. The image's slope is measured in noise levels."""
    shape, depth = box_shape(region.box), region.box[0]
    per_voxel = region.spacing / min(region.spacing[np.array(shape) > 1], default=1)

    def read(start: int, stop: int) -> edges.Slabs:
        slab = picture.read((slice(depth.start + start, depth.start + stop), *region.box[1:]))
        return zip(slab, (1 / (level * per_voxel) for level in noise), strict=True)

    def price(slope: np.ndarray) -> np.ndarray:
        if region.inside is not None:
            np.nan_to_num(slope, copy=False)  # the mask's border is no edge
        slope = slope * (options.edge_sensitivity / len(noise) ** 0.5)
        falling = np.exp(-slope) if options.edge_term == "exponential" else 1 / (1 + slope)
        return options.edge_floor + (1 - options.edge_floor) * falling

    field, mean = edges.edge_field(shape, read, price, runtime)
    return Field(field, 1.0, mean)
