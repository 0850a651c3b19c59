"""The options of multi-atlas fusion."""

from dataclasses import dataclass

from voxelflow.options import SolverKeywords, SolverOptions, option


@dataclass(frozen=True, kw_only=True)
class AtlasOptions(SolverOptions):
    registration: str = option(
        "deformable",
        "How atlases are aligned with the image; none takes them as already registered.",
        choices=("deformable", "affine", "none"),
    )
    stiffness: float = option(1.0, "How smooth the deformations are; 2 is twice the usual.", minimum=0.4, maximum=10)
    fusion: str = option(
        "joint",
        "joint weighs each atlas by how well it matches the image nearby; mean gives each one vote.",
        choices=("joint", "mean"),
    )
    intensity_weight: float = option(
        1.0, "How much the intensity model counts beside the atlases' votes; 0 leaves it out.", maximum=100
    )
    smoothness: float = option(
        1.0, "How smooth the outlines are: 0 follows every voxel, 2 is twice the usual.", maximum=100
    )


class AtlasKeywords(SolverKeywords, total=False):
    registration: str
    stiffness: float
    fusion: str
    intensity_weight: float
    smoothness: float
