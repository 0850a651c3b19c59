"""Max-flow segmentation from strokes."""

from typing import Any

import numpy as np

import voxelflow
from voxelflow.solver.model_file import model_from_json
from VoxelFlowSlicer.worker.parcels import Parcel
from VoxelFlowSlicer.worker.tasks import Context, device_of, hints_of


def warm(context: Context) -> Parcel:
    """Load or compile the kernels, and find the device."""
    image = np.random.default_rng(0).random((20, 20, 20), np.float32)
    image[:10] += 1
    seeds = np.zeros(image.shape, np.uint8)
    seeds[2, 5:15, 10], seeds[17, 5:15, 10] = 1, 2
    stars = [voxelflow.Group([1], star="straight"), voxelflow.Group([2], star="geodesic")]
    voxelflow.segment(image, seeds, groups=stars, cancel=context.cancel)
    return device_of(voxelflow.segment(image, seeds, cancel=context.cancel))


def segment(
    context: Context,
    *,
    seeds: np.ndarray,
    mask: np.ndarray | None,
    model: str,
    options: dict[str, Any],
    refine: bool,
    extras: list[str],
) -> Parcel:
    image = context.image
    geometry = {"spacing": image["spacing"], "channel_axis": 0}
    options |= {"model": model_from_json(model), "mask": mask} | context.hooks
    if refine:
        result = voxelflow.refine(image["channels"], seeds, **geometry, **options)
    else:
        if "session" not in image:
            image["session"] = voxelflow.Session(image["channels"], **geometry)
        result = image["session"].update(seeds, **options)
    return (
        device_of(result)
        | hints_of(result)
        | {
            "labels": result.labels.astype(np.uint8, copy=False),
            "background": result.background,
            "guessed": result.background_guessed,
            "uncertainty": result.uncertainty if "uncertainty" in extras else None,
            "slices": result.uncertain_slices(5) if "slices" in extras else None,
        }
    )
