"""What the panel and the effect store in the scene."""

from dataclasses import dataclass, replace
from typing import Any, Self

from voxelflow.errors import InputError
from voxelflow.slices.options import FillOptions, InterpolateOptions
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.settings import StoredSettings

AXES = {"I": 2, "J": 1, "K": 0}  # Slicer's names for the axes of an array


@dataclass
class SliceSettings(StoredSettings):
    axis: int | None = None

    def check(self) -> None:
        super().check()
        if self.axis not in (None, *AXES.values()):
            raise InputError(_("axis is {axis!r}; give 0 for K, 1 for J, 2 for I, or None.").format(axis=self.axis))

    def overridden(self, **keywords: Any) -> Self:
        settings = replace(self, axis=keywords.pop("axis", self.axis), options=self.options | keywords)
        settings.check()
        return settings

    def keywords(self) -> dict[str, Any]:
        """For the library's functions."""
        return self.all_options() | {"axis": self.axis}


@dataclass
class InterpolateSettings(SliceSettings):
    """On the panel's own node."""

    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.Interpolate", InterpolateOptions, "interpolation"


@dataclass
class FillSettings(SliceSettings):
    """On the segmentation."""

    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.Fill", FillOptions, "filling"

    all_visible: bool = False
