"""`segment_cord`: find the cord, turn its aligned patches into costs, and cut."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, running
from voxelflow.cord.areas import cord_areas
from voxelflow.cord.cut import costs_of, cut, seeded
from voxelflow.cord.finding import find_cord, given_cord
from voxelflow.cord.gray import gray_odds
from voxelflow.cord.mdgru.voting import check_channels, voted_odds
from voxelflow.cord.model import CordModel, CordNetwork, ModelSource, default_model, model_of
from voxelflow.cord.options import GRAY, OUTSIDE, WHITE, CordKeywords, CordOptions
from voxelflow.cord.review import NO_CORD, doubts_of, hints_of
from voxelflow.cord.scan import CordScan, check_cord_size
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.results import Result


@dataclass(frozen=True, eq=False)
class CordSegmentation(Result):
    """What `segment_cord` returns.

    Attributes
    ----------
    labels
        uint8, shaped like the image: 1 for white matter and 2 for gray. Together they are the cord.
    areas
        A row for each slice with cord; see `cord_areas`. Empty if no cord was found.
    doubts
        Why a slice should be checked, by its index along `axis`.
    axis
        The array axis that counts the axial slices.
    """

    labels: np.ndarray = field(repr=False)
    areas: list[dict[str, Any]] = field(repr=False)
    doubts: dict[int, str]
    axis: int
    converged: bool


def segment_cord(
    image: ArrayLike,
    *,
    spacing: Sequence[float],
    orientation: str | None = None,
    channel_axis: int | None = None,
    click: Sequence[float] | None = None,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    model: ModelSource | Sequence[ModelSource] | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[CordKeywords],
) -> CordSegmentation:
    """Label the spinal cord's white and gray matter in an axial scan.

    Parameters
    ----------
    image
        A volume or one slice. Made for T2*-weighted scans; dark gray matter and dark CSF are also sought.
    spacing
        In millimetres, in the array's order.
    orientation
        The direction in which each array axis runs: "SAR" (superior, anterior, right) by default, "AR" for a slice.
    click
        The array indices of a voxel in the cord. What lies there is outlined, however little it resembles a cord.
    mask
        Non-zero where voxels are to be labelled, which is the cord; in a soft mask, one half or more. It replaces the
        search and the click, and only gray matter is sought.
    seeds
        Strokes that the result must follow: 1 for white matter, 2 for gray and 3 for outside the cord.
    model
        Not a `LabelModel`, but what `train_cord` returns, or its file; or a list of networks, which vote. By default,
        the shape model that ships.
    **options
        See `CordOptions`.
    """
    settings = CordOptions().changed(**options)
    shapes, networks = _models(model)
    with running(settings, progress, cancel) as runtime:
        scan = CordScan.checked(image, spacing, orientation, channel_axis, runtime)
        check_channels(networks, scan)
        marks = None if seeds is None else _checked_seeds(seeds, scan.shape)
        grid, labels = scan.orientation, np.zeros(scan.shape, np.uint8)
        point = None if click is None else grid.point(_checked_click(click, scan.shape))
        if mask is not None:
            given = _checked_mask(mask, scan.shape)
            check_cord_size("The mask", grid.upright(given), scan.spacing)
            found = given_cord(scan, grid.upright(given), shapes)
            # Stray parts of the mask, beyond the patches, stay in the cord.
            labels[given] = WHITE
        elif (sought := find_cord(scan, point, shapes, runtime.stage(0, 0.8))) is not None:
            found = sought
        else:
            runtime.report(1)
            return CordSegmentation(
                labels,
                [],
                {},
                grid.axes[0],
                converged=True,
                hints=(NO_CORD,),
                device_reason="there was nothing to solve",
            )
        if networks:
            costs = costs_of(*voted_odds(networks, scan, found, runtime))
        else:
            costs = costs_of(found.odds, gray_odds(found.interior, found.patches, shapes.gray))
        if marks is not None:
            costs = seeded(costs, found.patches.cut(grid.upright(marks)))
        solution = cut(costs, found.patches, settings, runtime.stage(0.8, 1))
        found.patches.paste(solution.labels, grid.upright(labels))
        if marks is not None:
            labels[marks > 0] = marks[marks > 0] % OUTSIDE  # also beyond the patches
        doubts = doubts_of(scan, found, solution.labels)
        areas = cord_areas(labels, spacing=spacing, orientation=orientation, doubts=doubts)
        doubts = dict(sorted((doubts | {row["slice"]: row["doubt"] for row in areas if row["doubt"]}).items()))
    return CordSegmentation(
        labels,
        areas,
        doubts,
        grid.axes[0],
        solution.converged,
        hints=hints_of(scan, found, doubts),
        device=solution.device,
        device_reason=solution.device_reason,
    )


def _models(model: object) -> tuple[CordModel, list[CordNetwork]]:
    """The shape model, which always finds the cord, and any networks."""
    sources = model if isinstance(model, list | tuple) else [] if model is None else [model]
    models = [model_of(source) for source in sources]
    if len(models) == 1 and isinstance(models[0], CordModel):
        return models[0], []
    networks = [one for one in models if isinstance(one, CordNetwork)]
    if len(networks) < len(models):
        raise InputError("Only networks can vote; give one model, or several that the method mdgru made.")
    return default_model(), networks


def _checked_mask(mask: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Resampled and soft masks hold fractions well beyond the cord."""
    inside: np.ndarray = abs(checks.array_of_shape("mask", mask, shape)) >= 0.5
    if not inside.any():
        raise InputError(Hint("The mask is empty; it must be one half or more in the cord.", "empty-mask"))
    return inside


def _checked_seeds(seeds: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    marks = checks.array_of_shape("seeds", seeds, shape)
    if not np.isin(marks[marks != 0], (WHITE, GRAY, OUTSIDE)).all():
        raise InputError(
            "seeds has other values than 1 for white matter, 2 for gray, 3 for outside and 0 for unmarked."
        )
    return marks.astype(np.uint8)


def _checked_click(click: Sequence[float], shape: tuple[int, ...]) -> np.ndarray:
    point = checks.real_array("click", click)
    if point.shape != (len(shape),):
        raise InputError(f"click is {point.tolist()}; give {len(shape)} indices, one for each axis of the image.")
    if not ((point >= -0.5) & (point < np.subtract(shape, 0.5))).all():
        raise InputError("The click lies outside the image; give the indices of a voxel in the cord, counted from 0.")
    return point.clip(0, np.subtract(shape, 1))
