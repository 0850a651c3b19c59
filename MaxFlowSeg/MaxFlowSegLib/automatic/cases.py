"""Labelled scans in the scene, whose segments are matched by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import slicer

from MaxFlowSegLib.automatic.settings import SCAN_ROLE
from MaxFlowSegLib.settings import channels_of
from voxelflow.errors import InputError
from voxelflow.names import name_key
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import listed
from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.grid import Grid, Node, has_geometry
from VoxelFlowSlicer.scene.nodes import require_node, require_segmentation
from VoxelFlowSlicer.scene.volumes import read_channels, require_voxels
from VoxelFlowSlicer.worker.parcels import Parcel

SCANS = ("vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode")


@dataclass(frozen=True)
class LabelledScan:
    volumes: list[Node]
    segmentation: Node

    @classmethod
    def of(cls, given: Any, *, extra_channels: bool = True) -> Self:
        """From a segmentation alone, or from (volume, ..., segmentation)."""
        *volumes, segmentation = listed(given) or [None]
        require_readable(segmentation)
        if not volumes:
            if (scan := scan_of(segmentation)) is None:
                raise InputError(_("Choose the volume that '{name}' labels.").format(name=segmentation.GetName()))
            volumes = [scan, *(channels_of(segmentation) if extra_channels else ())]
        return cls(checked_volumes(volumes), segmentation)

    @property
    def name(self) -> str:
        return f"'{self.segmentation.GetName()}'"

    def arrays(self, number: int, values: Mapping[str, int], grid: Grid) -> Parcel:
        """Its entries in a request. `values` are by `name_key`."""
        own = {each: values[key] for each, key in keys_of(self.segmentation).items() if key in values}
        labels = segments.read_labels(self.segmentation, own, grid)
        if not labels.any():
            message = _("{name} has no segment to use within the volume; check its volume and transforms.")
            raise InputError(message.format(name=self.name))
        return {f"image_{number}": read_channels(self.volumes, grid), f"labels_{number}": labels}


def nodes_of(cases: Iterable[LabelledScan]) -> list[Node]:
    return [node for case in cases for node in (*case.volumes, case.segmentation)]


def checked_volumes(given: Any) -> list[Node]:
    """One volume or several, without repeats."""
    volumes = listed(given) or [None]
    for volume in volumes:
        require_node(volume, SCANS[0], _("a volume"))
        require_voxels(volume)
    return list(dict.fromkeys(volumes))


def require_readable(segmentation: Any) -> None:
    require_segmentation(segmentation)
    segments.require_labelmaps(segmentation)


def scan_of(segmentation: Node) -> Node:
    """The volume that was chosen for it, or that gave it its geometry, or else the only one on its grid."""
    roles = SCAN_ROLE, segmentation.GetReferenceImageGeometryReferenceRole()
    found = [node for node in map(segmentation.GetNodeReference, roles) if node and node.GetClassName() in SCANS][:1]
    if not found and has_geometry(segmentation):
        grid, volumes = Grid(segmentation), slicer.util.getNodesByClass(SCANS[0])
        found = [v for v in volumes if v.GetClassName() in SCANS and v.GetImageData() and grid.matches(Grid(v))]
    return found[0] if len(found) == 1 else None


def keys_of(segmentation: Node) -> dict[str, str]:
    """Each segment's `name_key`, by ID."""
    ids = segments.segment_ids(segmentation)
    return {each: name_key(segments.segment_of(segmentation, each).GetName()) for each in ids}


def only_id(segmentation: Node, name: str) -> str | None:
    """Of the segment with this name, if there is one."""
    found = [each for each, key in keys_of(segmentation).items() if key == name_key(name)]
    if len(found) > 1:
        message = _("{count} segments of '{node}' are named '{name}'; rename all but one.")
        raise InputError(message.format(count=len(found), node=segmentation.GetName(), name=name))
    return found[0] if found else None
