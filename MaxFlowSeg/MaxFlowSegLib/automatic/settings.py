"""What the automatic tools store in the scene."""

from dataclasses import dataclass, field, fields

from voxelflow.atlas.options import AtlasOptions
from voxelflow.cord.options import GRAY, TISSUES, WHITE, CordOptions, TrainCordOptions
from voxelflow.errors import InputError
from voxelflow.measures.options import CombineOptions
from voxelflow.options import Options
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.settings import StoredSettings

CLICK_ROLE, SCAN_ROLE = "voxelFlowCordClick", "voxelFlowScan"  # on a segmentation
WHITE_NAME, GRAY_NAME = TISSUES[WHITE][0], TISSUES[GRAY][0]


@dataclass
class TypedSettings(StoredSettings):
    def check(self) -> None:
        super().check()
        for name, kind in ((each.name, each.type) for each in fields(self)):
            if kind is str and not isinstance(value := getattr(self, name), str):
                raise InputError(_("{name} is {value!r}; give text.").format(name=name, value=value))


@dataclass
class CordSettings(TypedSettings):
    """On the segmentation."""

    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.Cord", CordOptions, "spinal cord"

    mask: str = ""  # a segment's ID
    keep_painted: bool = False
    outside: str = ""  # a segment's ID
    model: str = ""  # a path
    doubts: dict[str, str] = field(default_factory=dict)  # by `slice_key`, so that correcting a slice ends its doubt


@dataclass
class CombineSettings(TypedSettings):
    """On the segmentation. The fields are segments' IDs."""

    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.Combine", CombineOptions, "contrast"

    bright: str = ""
    dark: str = ""
    noise: str = ""


@dataclass
class AtlasSettings(StoredSettings):
    """On the panel's own node, like those below."""

    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.Atlas", AtlasOptions, "atlas"


@dataclass
class TrainingSettings(TypedSettings):
    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.TrainCord", TrainCordOptions, "training"

    white: str = ""  # the names of segments, if not the usual ones
    gray: str = ""
    credit: str = ""


@dataclass
class CompareSettings(StoredSettings):
    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.Compare", Options, "comparison"
