"""One input: a volume, a sequence, a multi-volume or a list of volumes, as echoes and coils on one grid."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from PhaseFilterLib.settings import Origin
from voxelflow.errors import InputError
from voxelflow.imaging.boxes import Box
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import listed
from VoxelFlowSlicer.scene import sequences, volumes
from VoxelFlowSlicer.scene.grid import Grid, Node, matrix_from, transform_stamp, voxels_of
from VoxelFlowSlicer.scene.nodes import is_in_scene

VOLUME = "vtkMRMLScalarVolumeNode"
CLASSES = (VOLUME, sequences.SEQUENCE, "vtkMRMLMultiVolumeNode", "vtkMRMLVectorVolumeNode")
EVERYWHERE = (slice(None),) * 3


class Series:
    """A sequence's proxy stands for all of the sequence. `role` is for messages, such as "the phase"."""

    def __init__(self, source: Any, role: str) -> None:
        given = [source] if hasattr(source, "IsA") else listed(source)
        if not given or not all(map(_is_usable, given)):
            raise InputError(_("Choose {role}: a volume or a sequence of volumes in the scene.").format(role=role))
        self.nodes: list[Node] = [*map(sequences.whole, given)]
        self.name: str = self.nodes[0].GetName()
        self._volumes = self._current_volumes()
        if not self._volumes or not all(volume.IsA(VOLUME) for volume in self._volumes):
            raise InputError(_("The sequence '{name}' holds no volumes; choose another.").format(name=self.name))
        for volume in self._volumes:
            volumes.require_voxels(volume)
        self.grid, distinct = Grid(self._volumes[0]), {_geometry(volume): volume for volume in self._volumes}
        if not all(self.grid.matches(Grid(volume)) for volume in distinct.values()):
            raise InputError(
                _("The volumes of {role}, '{name}', are not on one grid.").format(role=role, name=self.name)
            )
        self._proxy = sequences.shown(self.nodes[0])
        self.grid.parent = self._proxy and self._proxy.GetParentTransformNode()

        origins = [*map(_origin, self.nodes)]
        self.coils, self.in_radians = origins[0].coils, all(origin.in_radians for origin in origins)
        self.count: int = sum(volume.GetImageData().GetNumberOfScalarComponents() for volume in self._volumes)
        self.echo_times: list[float] | None = None
        if all(origin.echo_times for origin in origins):
            self.echo_times = [time for origin in origins for time in origin.echo_times or ()]
        if len(self.nodes) > 1 and self.count > len(self.nodes):
            raise InputError(_("For {role}, give one sequence or a list of single volumes.").format(role=role))
        if self.count % self.coils:
            message = _("'{name}' had {coils} coils, which its {count} volumes no longer fit; load it again.")
            raise InputError(message.format(name=self.name, coils=self.coils, count=self.count))

    def follow(self, leader: "Series") -> None:
        """If only one of the two had its files sorted, pair the volumes as their files were listed."""
        own, other = _origin(self.nodes[0]), _origin(leader.nodes[0])
        if own.sorted == other.sorted or not (own.listed and other.listed):
            return
        if len(own.listed) == len(other.listed) == len(self._volumes):
            order = [*map(own.listed.index, other.listed)]
            self._volumes = [self._volumes[each] for each in order]
            if times := self.echo_times:
                self.echo_times = [times[each % len(times)] for each in order[: len(times)]]

    def stamp(self) -> Hashable:
        """Browsing a sequence does not change it."""
        placement = self._proxy and transform_stamp(self._proxy)
        return placement, *(volumes.volume_stamp(volume) for volume in self._current_volumes())

    def values(self, box: Box = EVERYWHERE) -> np.ndarray:
        """(k, j, i), after any axes of coils and echoes."""
        frames: list[np.ndarray] = []
        for volume in self._volumes:
            voxels = voxels_of(volume.GetImageData())[box]
            frames += [voxels] if voxels.ndim == 3 else [*np.moveaxis(voxels, 3, 0)]
        if self.count == 1:
            return frames[0]
        return np.stack(frames) if self.coils == 1 else np.stack(frames).reshape(self.coils, -1, *frames[0].shape)

    def _current_volumes(self) -> list[Node]:
        parts = (sequences.items_of(node) if node.IsA(sequences.SEQUENCE) else [node] for node in self.nodes)
        return [volume for part in parts for volume in part]


def _geometry(volume: Node) -> Hashable:
    """Much quicker than a `Grid`, which counts when a preview checks hundreds of coils and echoes at every tick."""
    matrix = matrix_from(volume.GetIJKToRASMatrix)
    return volume.GetImageData().GetExtent(), matrix.tobytes(), volume.GetTransformNodeID()


def _is_usable(node: Any) -> bool:
    return hasattr(node, "IsA") and any(map(node.IsA, CLASSES)) and is_in_scene(node)


def _origin(node: Node) -> Origin:
    """Slicer's DICOM import leaves the echo times in attributes of its own."""
    if node.GetAttribute("MultiVolume.FrameIdentifyingDICOMTagName") == "EchoTime":
        return Origin(echo_times=[float(time) for time in node.GetAttribute("MultiVolume.FrameLabels").split(",")])
    return Origin.of(node)
