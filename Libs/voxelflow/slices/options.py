"""The options of slice interpolation and filling."""

from dataclasses import dataclass

from voxelflow.options import DeviceKeywords, DeviceOptions, option

METHODS = ("spline-motion", "linear-motion", "linear", "cubic")


@dataclass(frozen=True, kw_only=True)
class InterpolateOptions(DeviceOptions):
    factor: int = option(0, "Divide each gap into this many; 0 takes it from the target spacing.", maximum=1000)
    target_spacing: float = option(0.0, "The distance between new slices; 0 matches the in-plane spacing.", unit="mm")
    grid: str = option(
        "acquired",
        "acquired adjusts the target spacing so that every acquired slice is kept; exact does not.",
        choices=("acquired", "exact"),
    )
    method: str = option(
        "spline-motion",
        "spline-motion follows structures on curves (Horváth), linear-motion on straight lines (Baghaie); "
        "linear and cubic blend each pixel in place.",
        choices=METHODS,
    )
    stiffness: float = option(
        1.0, "How alike the motion of neighbouring pixels is; 2 is twice the usual.", minimum=0.01, maximum=100
    )


class SpacingKeywords(DeviceKeywords, total=False):
    target_spacing: float
    grid: str
    method: str
    stiffness: float


class InterpolateKeywords(SpacingKeywords, total=False):
    factor: int


@dataclass(frozen=True, kw_only=True)
class FillOptions(DeviceOptions):
    smoothness: float = option(1.0, "How smooth the new outlines are; 2 is twice the usual.", maximum=100)
    image_weight: float = option(1.0, "How much the image counts beside the drawn shapes; 0 ignores it.", maximum=100)


class FillKeywords(DeviceKeywords, total=False):
    smoothness: float
    image_weight: float
