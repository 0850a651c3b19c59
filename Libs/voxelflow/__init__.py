"""Continuous max-flow segmentation: arrays in, arrays out.

Names load on first use, so importing this package does not import numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from voxelflow.atlas.api import fuse_atlases
    from voxelflow.atlas.inputs import Atlas
    from voxelflow.atlas.options import AtlasOptions
    from voxelflow.cord.api import segment_cord
    from voxelflow.cord.options import CordOptions
    from voxelflow.cord.training import train_cord
    from voxelflow.errors import Cancelled, InputError
    from voxelflow.measures.comparison import coefficient_of_variation, compare
    from voxelflow.measures.contrast import combine_channels
    from voxelflow.measures.options import CombineOptions
    from voxelflow.options import RefineOptions, SegmentOptions, SolverOptions
    from voxelflow.phase.api import filter_phase
    from voxelflow.phase.options import PhaseOptions
    from voxelflow.segmentation.refinement import refine
    from voxelflow.segmentation.result import Segmentation
    from voxelflow.segmentation.session import Session, segment
    from voxelflow.slices.filling.api import fill_between_slices, fill_segments
    from voxelflow.slices.interpolation import interpolate_slices, resample_slices
    from voxelflow.slices.options import FillOptions, InterpolateOptions
    from voxelflow.slices.validation import check_interpolation
    from voxelflow.solver.api import solve
    from voxelflow.solver.model import Group, Label, LabelModel, Smoothness
    from voxelflow.solver.model_file import load_model, save_model
    from voxelflow.solver.problem import Solution

__version__ = "0.1.0"

_MODULES = {
    "atlas.api": ("fuse_atlases",),
    "atlas.inputs": ("Atlas",),
    "atlas.options": ("AtlasOptions",),
    "cord.api": ("segment_cord",),
    "cord.options": ("CordOptions",),
    "cord.training": ("train_cord",),
    "errors": ("Cancelled", "InputError"),
    "measures.comparison": ("coefficient_of_variation", "compare"),
    "measures.contrast": ("combine_channels",),
    "measures.options": ("CombineOptions",),
    "options": ("RefineOptions", "SegmentOptions", "SolverOptions"),
    "phase.api": ("filter_phase",),
    "phase.options": ("PhaseOptions",),
    "solver.model_file": ("load_model", "save_model"),
    "segmentation.refinement": ("refine",),
    "segmentation.result": ("Segmentation",),
    "segmentation.session": ("Session", "segment"),
    "slices.filling.api": ("fill_between_slices", "fill_segments"),
    "slices.interpolation": ("interpolate_slices", "resample_slices"),
    "slices.options": ("FillOptions", "InterpolateOptions"),
    "slices.validation": ("check_interpolation",),
    "solver.api": ("solve",),
    "solver.model": ("Group", "Label", "LabelModel", "Smoothness"),
    "solver.problem": ("Solution",),
}
__all__ = [
    "Atlas",
    "AtlasOptions",
    "Cancelled",
    "CombineOptions",
    "CordOptions",
    "FillOptions",
    "Group",
    "InputError",
    "InterpolateOptions",
    "Label",
    "LabelModel",
    "PhaseOptions",
    "RefineOptions",
    "SegmentOptions",
    "Segmentation",
    "Session",
    "Smoothness",
    "Solution",
    "SolverOptions",
    "check_interpolation",
    "coefficient_of_variation",
    "combine_channels",
    "compare",
    "fill_between_slices",
    "fill_segments",
    "filter_phase",
    "fuse_atlases",
    "interpolate_slices",
    "load_model",
    "refine",
    "resample_slices",
    "save_model",
    "segment",
    "segment_cord",
    "solve",
    "train_cord",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
