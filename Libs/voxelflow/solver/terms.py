"""Boundary terms: the label model as the solvers see it, checked and with redundant groups removed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from voxelflow import checks
from voxelflow.compute.compiled import kernel_input
from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.solver.model import AnySmoothness, Group, Smoothness


@dataclass(frozen=True, eq=False)
class Field:
    """A non-negative float32 volume, with the statistics that set step sizes."""

    values: np.ndarray
    maximum: float
    typical: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Field":
        volume = kernel_input(checks.as_3d(values), np.float32)
        # A few huge values must not set the steps for all the rest.
        positive = (sample := volume.ravel()[:: volume.size // 10_000 | 1])[sample > 0]
        typical = min(float(volume.mean(dtype=float)), 2 * float(np.median(positive)) if positive.size else np.inf)
        return cls(volume, float(volume.max()), typical)


@dataclass(frozen=True, eq=False)
class Matrices:
    """One 3 x 3 matrix per voxel, as nine volumes (or nine numbers), scaled to a spectral norm of at most 1."""

    entries: np.ndarray
    scale: float


@dataclass(frozen=True, eq=False)
class Term:
    """`weight * field * |matrices @ (axis_scale * differences of (members . u))|`, summed over voxels."""

    members: np.ndarray
    weight: float
    axis_scale: tuple[float, ...]
    field: Field | None = None
    matrices: Matrices | None = None
    l1: bool = False

    @property
    def typical_weight(self) -> float:
        return self.weight * (self.field.typical if self.field else 1)

    @property
    def largest_divergence(self) -> float:
        """No feasible flow of this term changes a member's cost by more."""
        radius = self.weight * (self.field.maximum if self.field else 1)
        if self.l1:
            return 2 * radius * sum(self.axis_scale) * (3**0.5 if self.matrices else 1)
        return radius * (sum(self.axis_scale) + float(np.linalg.norm(self.axis_scale)))

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for terms that differ in their weight and field only."""
        return self.members.round(9).tobytes(), self.axis_scale, self.l1, self.matrices


def members_of(group: Group, label_count: int) -> np.ndarray:
    if outside := [label for label in group.labels if not 0 <= label < label_count]:
        text = "A group names label {names}, but the costs have labels 0 to {last}."
        raise InputError(Hint(text, "unknown-label", outside[:1], names=outside[0], last=label_count - 1))
    members = np.zeros(label_count)
    members[list(group.labels)] = group.weights or 1
    return members


def inverse_spacing(spacing: tuple[float, ...]) -> tuple[float, ...]:
    return (0.0,) * (3 - len(spacing)) + tuple(1 / step for step in spacing)


class TermReader:
    """Turns smoothness as users give it into terms, converting each array once however many labels share it."""

    def __init__(self, shape: tuple[int, ...], spacing: tuple[float, ...]) -> None:
        self.shape = shape
        self.axis_scale = inverse_spacing(spacing)
        # Keyed by identity; the source is kept so that its id stays taken.
        self._fields: dict[int, tuple[object, Field]] = {}
        self._matrices: dict[int, tuple[object, Matrices]] = {}

    def terms(self, members: np.ndarray, smoothness: AnySmoothness, factor: float = 1) -> list[Term]:
        full = smoothness if isinstance(smoothness, Smoothness) else Smoothness(smoothness)
        weight, field = self._weight(full.weight)
        matrices = None if full.matrix is None else self._matrix(full.matrix)
        weight *= factor * (matrices.scale if matrices else 1)
        term = Term(members, weight, self.axis_scale, field, matrices, l1=full.norm == "l1")
        if full.through_slice is None:
            return [term]
        if full.slice_axis not in range(len(self.shape)):
            raise InputError(f"slice_axis is {full.slice_axis!r}; choose an axis from 0 to {len(self.shape) - 1}.")
        across = np.arange(3) == full.slice_axis + 3 - len(self.shape)
        weight, field = self._weight(full.through_slice)
        return [
            replace(term, axis_scale=tuple((self.axis_scale * ~across).tolist())),
            Term(members, factor * weight, tuple((self.axis_scale * across).tolist()), field),
        ]

    def _weight(self, source: ArrayLike) -> tuple[float, Field | None]:
        if id(source) not in self._fields:
            values = checks.real_array("smoothness", source)
            if values.ndim:
                checks.array_of_shape("smoothness", values, self.shape)
            if not 0 <= values.min() <= float(values.max()) <= float(np.finfo(np.float32).max):
                raise InputError("smoothness holds a negative, infinite or NaN value; it must be zero or more.")
            if not values.ndim:
                return float(values), None
            self._fields[id(source)] = source, Field.of(values)
        return 1.0, self._fields[id(source)][1]

    def _matrix(self, source: ArrayLike) -> Matrices:
        if id(source) not in self._matrices:
            values, ndim = checks.real_array("matrix", source).astype(np.float32), len(self.shape)
            if values.shape not in (allowed := ((ndim, ndim), (*self.shape, ndim, ndim))):
                raise InputError(f"The smoothness matrix has shape {values.shape}; give {allowed[0]} or {allowed[1]}.")
            if not np.isfinite(values).all():
                raise InputError("The smoothness matrix holds an infinite or NaN value.")
            # The largest absolute row sum of a symmetric matrix bounds its eigenvalues.
            scale = float(abs(values @ values.swapaxes(-1, -2)).sum(-1).max()) ** 0.5
            volume = (1,) * (5 - values.ndim) + values.shape[:-2]
            entries = np.zeros((3, 3, *volume), np.float32)
            entries[-ndim:, -ndim:] = np.moveaxis(values.reshape(*volume, ndim, ndim), (3, 4), (0, 1)) / (scale or 1)
            self._matrices[id(source)] = source, Matrices(entries.reshape(9, *volume), scale)
        return self._matrices[id(source)][1]


def simplified(terms: Iterable[Term]) -> list[Term]:
    """The same energy in fewer terms (Baxter 4.5).

    Memberships sum to 1, so adding a constant to a term's members changes nothing. Hence a group of all
    labels is free, and a group has the outline of its complement.
    """
    merged: dict[tuple[object, ...], Term] = {}
    for term in terms:
        members = term.members.round(12)
        members -= Counter(members).most_common(1)[0][0]
        size = members[abs(members).argmax()]
        if size and term.typical_weight and any(term.axis_scale):
            normal = replace(term, members=members / size + 0.0, weight=term.weight * float(abs(size)))
            merged[normal.key] = _sum(merged[normal.key], normal) if normal.key in merged else normal
    return list(merged.values())


def _sum(first: Term, second: Term) -> Term:
    if first.field is second.field:
        return replace(first, weight=first.weight + second.weight)
    fields = (term.weight * (term.field.values if term.field else 1) for term in (first, second))
    return replace(first, weight=1.0, field=Field.of(np.asarray(sum(fields))))
