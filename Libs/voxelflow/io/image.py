"""Voxels and where they lie."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from voxelflow.hints import Hint

LPS = np.diag([-1.0, -1, 1, 1])  # from DICOM's and ITK's axes to RAS, and back
Admit = Callable[[Sequence[int], int], None]  # refuses a declared shape and bytes per voxel that are too large


@dataclass(frozen=True, eq=False)
class Forms:
    """NIfTI's two matrices. `to_qform` leads from `Image.affine`'s space to the qform's, so it holds on any grid."""

    qform_code: int
    sform_code: int
    to_qform: np.ndarray
    unit: str = "mm"


@dataclass(frozen=True, eq=False)
class Image:
    """`voxels` is (k, j, i), after any axes of channels or volumes. `affine` takes (i, j, k, 1) to RAS millimetres."""

    voxels: np.ndarray
    affine: np.ndarray
    _: KW_ONLY
    channels: bool = False  # the first axis holds colours or components, not a series of volumes
    flat: bool = False  # the file is 2-D, and k was added
    located: bool = True  # pictures do not say where they lie
    forms: Forms | None = None
    positions: np.ndarray | None = None  # of each slice, in millimetres, if they are uneven
    fields: dict[str, Any] = field(default_factory=dict, repr=False)  # what else the header says
    hints: list[Hint] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one volume."""
        return self.voxels.shape[-3:]

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres along (k, j, i), without the rounding errors of a rotation."""
        return tuple(float(f"{length:.14g}") for length in np.linalg.norm(self.affine[:3, 2::-1], axis=0))

    @property
    def is_sheared(self) -> bool:
        axes = self.affine[:3, :3] / self.spacing[::-1]
        return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3)

    @property
    def slicer_affine(self) -> np.ndarray:
        """Where Slicer and ITK put the voxels. They take a NIfTI file's qform, unless its sform is the scanner's."""
        if not self.forms or (self.forms.sform_code == 1 and not self.is_sheared):
            return self.affine
        qform = self.forms.to_qform @ self.affine
        return self.affine if np.allclose(qform, self.affine, atol=1e-3 * min(self.spacing)) else qform

    def holding(self, voxels: np.ndarray, affine: np.ndarray | None = None, *, channels: bool = False) -> "Image":
        """Other voxels in the same space, and by default on the same grid."""
        affine = self.affine if affine is None else affine
        return Image(voxels, affine, channels=channels, flat=self.flat, located=self.located, forms=self.forms)
