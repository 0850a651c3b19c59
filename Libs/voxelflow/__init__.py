"""Continuous max-flow segmentation: arrays in, arrays out.

Names load on first use, so importing this package does not import numba.
"""

from typing import TYPE_CHECKING

from voxelflow.lazy import exports

__version__ = "0.1.0"

if TYPE_CHECKING:
    from voxelflow.atlas.alignment import AtlasReport as AtlasReport
    from voxelflow.atlas.api import Fusion as Fusion
    from voxelflow.atlas.api import fuse_atlases as fuse_atlases
    from voxelflow.atlas.inputs import Atlas as Atlas
    from voxelflow.atlas.options import AtlasOptions as AtlasOptions
    from voxelflow.cord.api import CordSegmentation as CordSegmentation
    from voxelflow.cord.api import segment_cord as segment_cord
    from voxelflow.cord.areas import cord_areas as cord_areas
    from voxelflow.cord.model import CordModel as CordModel
    from voxelflow.cord.model import CordNetwork as CordNetwork
    from voxelflow.cord.model import load_cord_model as load_cord_model
    from voxelflow.cord.options import CordOptions as CordOptions
    from voxelflow.cord.options import TrainCordOptions as TrainCordOptions
    from voxelflow.cord.orientation import orientation_of as orientation_of
    from voxelflow.cord.training import train_cord as train_cord
    from voxelflow.errors import Cancelled as Cancelled
    from voxelflow.errors import InputError as InputError
    from voxelflow.hints import Hint as Hint
    from voxelflow.measures.comparison import Agreement as Agreement
    from voxelflow.measures.comparison import Comparison as Comparison
    from voxelflow.measures.comparison import coefficient_of_variation as coefficient_of_variation
    from voxelflow.measures.comparison import compare as compare
    from voxelflow.measures.contrast import Combination as Combination
    from voxelflow.measures.contrast import combine_channels as combine_channels
    from voxelflow.measures.options import CombineOptions as CombineOptions
    from voxelflow.options import RefineOptions as RefineOptions
    from voxelflow.options import RunOptions as RunOptions
    from voxelflow.options import SegmentOptions as SegmentOptions
    from voxelflow.options import SolverOptions as SolverOptions
    from voxelflow.phase.api import filter_phase as filter_phase
    from voxelflow.phase.options import PhaseOptions as PhaseOptions
    from voxelflow.phase.result import FilteredPhase as FilteredPhase
    from voxelflow.segmentation.refinement import refine as refine
    from voxelflow.segmentation.result import Segmentation as Segmentation
    from voxelflow.segmentation.session import Session as Session
    from voxelflow.segmentation.session import segment as segment
    from voxelflow.slices.filling.api import Filling as Filling
    from voxelflow.slices.filling.api import fill_between_slices as fill_between_slices
    from voxelflow.slices.filling.api import fill_segments as fill_segments
    from voxelflow.slices.interpolation import Interpolation as Interpolation
    from voxelflow.slices.interpolation import interpolate_slices as interpolate_slices
    from voxelflow.slices.interpolation import resample_slices as resample_slices
    from voxelflow.slices.options import FillOptions as FillOptions
    from voxelflow.slices.options import InterpolateOptions as InterpolateOptions
    from voxelflow.slices.validation import InterpolationCheck as InterpolationCheck
    from voxelflow.slices.validation import check_interpolation as check_interpolation
    from voxelflow.solver.api import solve as solve
    from voxelflow.solver.model import Group as Group
    from voxelflow.solver.model import Label as Label
    from voxelflow.solver.model import LabelModel as LabelModel
    from voxelflow.solver.model import Smoothness as Smoothness
    from voxelflow.solver.model_file import load_model as load_model
    from voxelflow.solver.model_file import save_model as save_model
    from voxelflow.solver.problem import Solution as Solution
else:
    __getattr__, __dir__, __all__ = exports(__name__, __file__)
