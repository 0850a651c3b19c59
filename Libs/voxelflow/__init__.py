"""Continuous max-flow segmentation: arrays in, arrays out.

Names load on first use, so importing this package does not import numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from voxelflow.atlas.api import fuse_atlases
    from voxelflow.atlas.options import AtlasOptions
    from voxelflow.errors import Cancelled, InputError
    from voxelflow.measures.comparison import compare
    from voxelflow.measures.contrast import combine_channels
    from voxelflow.options import RefineOptions, SegmentOptions, SolverOptions
    from voxelflow.segmentation.model_file import load_model, save_model
    from voxelflow.segmentation.refinement import refine
    from voxelflow.segmentation.result import Segmentation
    from voxelflow.segmentation.session import Session, segment
    from voxelflow.solver.api import solve
    from voxelflow.solver.model import Group, Label, LabelModel, Smoothness
    from voxelflow.solver.problem import Solution

__version__ = "0.1.0"

_MODULES = {
    "atlas.api": ("fuse_atlases",),
    "atlas.options": ("AtlasOptions",),
    "errors": ("Cancelled", "InputError"),
    "measures.comparison": ("compare",),
    "measures.contrast": ("combine_channels",),
    "options": ("RefineOptions", "SegmentOptions", "SolverOptions"),
    "segmentation.model_file": ("load_model", "save_model"),
    "segmentation.refinement": ("refine",),
    "segmentation.result": ("Segmentation",),
    "segmentation.session": ("Session", "segment"),
    "solver.api": ("solve",),
    "solver.model": ("Group", "Label", "LabelModel", "Smoothness"),
    "solver.problem": ("Solution",),
}
__all__ = [
    "AtlasOptions",
    "Cancelled",
    "Group",
    "InputError",
    "Label",
    "LabelModel",
    "RefineOptions",
    "SegmentOptions",
    "Segmentation",
    "Session",
    "Smoothness",
    "Solution",
    "SolverOptions",
    "combine_channels",
    "compare",
    "fuse_atlases",
    "load_model",
    "refine",
    "save_model",
    "segment",
    "solve",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
