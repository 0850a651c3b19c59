"""`solve`: checks dense input and hands it to the engine."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.runtime import Cancel, Progress, running
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.options import SolverKeywords, SolverOptions
from voxelflow.solver.costs import DenseCosts
from voxelflow.solver.engine import minimise
from voxelflow.solver.model import AnySmoothness, Group, LabelModel, combined_model
from voxelflow.solver.problem import Problem, Solution
from voxelflow.solver.stars import star_tree
from voxelflow.solver.terms import Term, TermReader, members_of, simplified
from voxelflow.solver.tiled import TiledMemberships
from voxelflow.solver.tiles import TileGrid

MAX_LABELS = 1024


def solve(
    costs: ArrayLike,
    smoothness: "AnySmoothness | Mapping[int, AnySmoothness]" = 0,
    *,
    groups: Iterable[Group] = (),
    model: LabelModel | None = None,
    spacing: Sequence[float] | None = None,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    warm_start: Solution | None = None,
    progress: Progress | None = None,
    cancel: Cancel | None = None,
    **options: Unpack[SolverKeywords],
) -> Solution:
    """Label every voxel so that its costs plus the weighted lengths of all outlines are least.

    Parameters
    ----------
    costs
        Shape `(labels, j, i)` or `(labels, k, j, i)`. +inf forbids a label at a voxel.
    smoothness
        What each label pays for its outline: a number, a field or a `Smoothness`, or a mapping from label to one.
    groups, model
        A `LabelModel`, or just its groups: unions of labels, star shapes, and each label's smoothness and bias.
        Labels are indices into `costs`.
    spacing
        In millimetres, in the arrays' order.
    mask
        Non-zero where voxels are to be labelled. Its own border costs nothing.
    seeds
        The label that each voxel must take, or -1.
    warm_start
        An earlier primal-dual solution with the same shape and number of labels.
    progress, cancel
        Called from the calling thread: the first with a number from 0 to 1; the second raises `Cancelled` by
        returning true.
    **options
        `tol`, `max_iterations`, `method`, `device`, `threads` and `memory_limit`; see `SolverOptions`.

    Notes
    -----
    The gap certifies the relaxed problem, in which a voxel may be shared among labels. Rounding to `labels`
    is not guaranteed to be optimal.

    Examples
    --------
    >>> costs = np.array([[[0, 0, 1, 0, 0]], [[1, 1, 0, 1, 1]]])
    >>> solve(costs, 0.5).labels.tolist()
    [[0, 0, 0, 0, 0]]
    """
    settings = SolverOptions().changed(**options)
    model = combined_model(model, groups)
    costs = checks.real_array("costs", costs)
    shape = checks.volume_shape("costs, after its first axis of labels,", costs.shape[1:])
    if not 1 <= len(costs) <= MAX_LABELS:
        raise InputError(f"costs has {len(costs)} labels along its first axis; give 1 to {MAX_LABELS}.")
    if unknown := [label.value for label in model.labels if not 0 <= label.value < len(costs)]:
        text = "The model names label {names}, but the costs have labels 0 to {last}."
        raise InputError(Hint(text, "unknown-label", unknown[:1], names=unknown[0], last=len(costs) - 1))
    steps, grid = checks.spacing_of(spacing, len(shape)), TileGrid((1, *shape)[-3:])
    start = _checked_start(warm_start, grid, len(costs), settings)
    with running(settings, progress, cancel) as runtime:
        copied = 0 if costs.dtype == np.float32 and costs.flags.c_contiguous else 4 * len(costs) + 16
        runtime.require_memory(math.prod(shape) * (2 + copied + 30 * sum(bool(group.star) for group in model.groups)))
        inside = checks.mask_of(mask, shape)
        inside = None if inside is None else checks.as_3d(inside).copy()
        terms = _terms(smoothness, model, len(costs), TermReader(shape, steps))
        stars = [star_tree(g, members_of(g, len(costs)), shape, steps, inside) for g in model.groups if g.star]
        bias = np.array([model.label(label).bias for label in range(len(costs))])
        source = DenseCosts(
            grid, costs.reshape(-1, *grid.shape), bias, _checked_seeds(seeds, shape, len(costs)), inside
        )
        solution = minimise(Problem(grid, source, terms, stars, inside), settings, runtime, start)
    return dataclasses.replace(solution, labels=solution.labels.reshape(shape))


def _terms(
    smoothness: "AnySmoothness | Mapping[int, AnySmoothness]", model: LabelModel, count: int, reader: TermReader
) -> list[Term]:
    per_label = smoothness if isinstance(smoothness, Mapping) else dict.fromkeys(range(count), smoothness)
    terms = []
    for label, own in per_label.items():
        terms += reader.terms(members_of(Group([label]), count), own, model.label(label).smoothness)
    for group in model.groups:
        terms += reader.terms(members_of(group, count), group.smoothness)
    return simplified(terms)


def _checked_seeds(seeds: ArrayLike | None, shape: tuple[int, ...], count: int) -> np.ndarray | None:
    if seeds is None:
        return None
    marks = checks.array_of_shape("seeds", seeds, shape)
    checks.whole_numbers("seeds", marks)
    if marks.dtype == bool or marks.min() < -1 or marks.max() >= count:
        raise InputError(f"seeds must hold a label from 0 to {count - 1}, or -1 where a voxel is unmarked.")
    return checks.as_3d(marks)


def _checked_start(
    start: Solution | None, grid: TileGrid, count: int, options: SolverOptions
) -> TiledMemberships | None:
    if start is None:
        return None
    state = start.state if isinstance(start, Solution) else None
    if not isinstance(state, TiledMemberships) or options.method != "primal-dual":
        raise InputError("warm_start must be an earlier result of solve, and both must use the primal-dual method.")
    if (state.grid, state.label_count) != (grid, count):
        raise InputError("warm_start comes from a problem with another shape or number of labels; leave it out.")
    return state
