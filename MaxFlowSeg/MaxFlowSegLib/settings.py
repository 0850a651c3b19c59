"""The label model and options of one segmentation. They are stored on its node, so every interface shares them."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from voxelflow.errors import InputError
from voxelflow.options import RefineOptions
from voxelflow.segmentation.background import is_background_name
from voxelflow.solver.model import Group, Label
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import referred
from VoxelFlowSlicer.scene.segments import find_segment, segment_ids, segment_of
from VoxelFlowSlicer.settings import StoredSettings

ROI_ROLE, CHANNEL_ROLE, CENTER_ROLE = "voxelFlowRoi", "voxelFlowChannel", "voxelFlowCenter"
IMPLICIT_BACKGROUND = ""  # its key among the rows


@dataclass(frozen=True)
class Row:
    """The settings of one segment. A group is a segment with `members`, and its voxels are strokes on the group."""

    smoothness: float = 1.0
    bias: float = 0.0
    star: str | None = None
    members: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        Label(1, smoothness=self.smoothness, bias=self.bias)  # the library's checks
        Group([1], star=self.star)
        if self.members is not None:
            object.__setattr__(self, "members", tuple(dict.fromkeys(self.members)))


@dataclass
class Settings(StoredSettings):
    ATTRIBUTE, OPTIONS, TOOL = "VoxelFlow.MaxFlow", RefineOptions, "max-flow"
    VERSION = 2

    refine: bool = False
    fill_groups: bool = True
    rows: dict[str, Row] = field(default_factory=dict)  # by segment ID; deleted segments stay, for undo
    background: str = ""  # the ID of the segment that the user chose

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        rows = {key: Row(**row) for key, row in content.pop("rows").items()}
        return cls(rows=rows, **content)

    def check(self) -> None:
        super().check()
        for each in self.rows:
            self.leaves(each)

    def row(self, segment_id: str) -> Row:
        return self.rows.get(segment_id, Row())

    def change(self, segment_id: str, **values: Any) -> None:
        self.rows[segment_id] = dataclasses.replace(self.row(segment_id), **values)

    def is_group(self, segment_id: str) -> bool:
        return self.row(segment_id).members is not None

    def named_background(self, segmentation: Node) -> str | None:
        """The segment that was chosen as the background, or that is called so."""
        if self.options.get("background", "auto") != "auto":
            return None
        plain = [each for each in segment_ids(segmentation) if not self.is_group(each)]
        names = {each: segment_of(segmentation, each).GetName() for each in plain}
        named = (each for each, name in names.items() if is_background_name(name) or name == _("Background"))
        return self.background if self.background in plain else next(named, None)

    def leaves(self, segment_id: str, above: Sequence[str] = (), among: Sequence[str] | None = None) -> list[str]:
        """The plain segments under a row, following only the segments in `among`."""
        if segment_id in above:
            raise InputError(_("A group cannot contain itself, directly or through another group."))
        if (members := self.row(segment_id).members) is None:
            return [segment_id]
        present = (member for member in members if among is None or member in among)
        return list(dict.fromkeys(leaf for each in present for leaf in self.leaves(each, (*above, segment_id), among)))

    def groups(self, segmentation: Node) -> Mapping[str, list[str]]:
        """The plain segments under each group that exists."""
        present = segment_ids(segmentation)
        return {each: self.leaves(each, among=present) for each in present if self.is_group(each)}


def background_choice(segmentation: Node, wanted: Any) -> tuple[str, str]:
    """The option's value and a segment's ID, for "auto", "implicit", "none" or a segment."""
    if wanted in dict(RefineOptions.declared())["background"].choices:
        return wanted, ""
    return "auto", find_segment(segmentation, wanted)


def roi_of(segmentation: Node) -> Node:
    return segmentation.GetNodeReference(ROI_ROLE)


def channels_of(segmentation: Node) -> list[Node]:
    return referred(segmentation, CHANNEL_ROLE)


def center_role(segment_id: str) -> str:
    # A segment ID may hold the characters that separate roles in a scene file.
    return CENTER_ROLE + hashlib.sha256(segment_id.encode()).hexdigest()[:16]


def center_of(segmentation: Node, segment_id: str) -> Node:
    return segmentation.GetNodeReference(center_role(segment_id))
