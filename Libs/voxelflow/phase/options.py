"""The options of phase filtering."""

from dataclasses import dataclass

from voxelflow.options import DeviceKeywords, DeviceOptions, option

MAPS = ("background", "local", "combined", "frequency", "swi", "mip", "mask")


@dataclass(frozen=True, kw_only=True)
class PhaseOptions(DeviceOptions):
    scale: float = option(
        0.0,
        "Variation broader than about this is background; 0 takes 4 mm, kept between 3 and 10 pixels.",
        maximum=1000,
        unit="mm",
    )
    period: float = option(0.0, "How much the stored phase changes in one full turn; 0 recognises it from the range.")
    flip_sign: bool = option(False, "Negate the phase, for scanners on which veins have negative phase.")
    method: str = option(
        "max-flow",
        "max-flow follows the local frequency and has no bins in its result; cyclic is its max-flow step alone; "
        "augmented-lagrangian and proximal-bregman are Baxter's (2.23), and slow; the rest are the usual filters.",
        choices=("max-flow", "cyclic", "augmented-lagrangian", "proximal-bregman", "homodyne", "laplacian", "unwrap"),
    )
    per_slice: bool = option(False, "Filter each slice by itself. Methods other than max-flow and cyclic always do.")
    bins: int = option(12, "How many phase values the max-flow step chooses from.", minimum=4, maximum=128)
    data_term: str = option(
        "uniform",
        "uniform charges the distance on the circle (2.25); gaussian also weighs it by the signal (2.24).",
        choices=("uniform", "gaussian"),
    )
    directional: bool = option(False, "In the max-flow step, let the phase change more freely along its gradient.")
    combine: str = option(
        "variance",
        "How coils are weighted: by their inter-echo variance, which needs two echo times or more, or by magnitude.",
        choices=("variance", "magnitude"),
    )
    swi_power: float = option(4.0, "How often the phase mask multiplies the magnitude in the SWI.", maximum=100)
    slab: float = option(8.0, "The thickness that the minimum-intensity projection looks through.", unit="mm")


class PhaseKeywords(DeviceKeywords, total=False):
    scale: float
    period: float
    flip_sign: bool
    method: str
    per_slice: bool
    bins: int
    data_term: str
    directional: bool
    combine: str
    swi_power: float
    slab: float
