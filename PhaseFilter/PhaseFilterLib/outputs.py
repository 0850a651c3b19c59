"""Filtering a whole scan into new nodes, each with a window that suits it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import slicer

from PhaseFilterLib.loading import add_series
from PhaseFilterLib.scan import Scan
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot, require_unchanged
from VoxelFlowSlicer.scene import sequences
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.volumes import write_volume
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

SAMPLED = 200_000  # voxels that a window is taken from


@dataclass(frozen=True, eq=False)
class Filtered:
    """The new nodes, or None. With several echoes or coils `background` and `local` are sequences.

    With one volume, `local` and `combined` are the same node.
    """

    encoding: str
    notes: list[str]
    background: Node = None
    local: Node = None
    combined: Node = None
    frequency: Node = None
    swi: Node = None
    mip: Node = None
    mask: Node = None


def titles() -> dict[str, str]:
    return {
        "background": _("background phase"),
        "local": _("local phases"),
        "combined": _("local phase"),
        "frequency": _("frequency (Hz)"),
        "swi": _("SWI"),
        "mip": _("SWI mIP"),
        "mask": _("mask"),
    }


def filter_scan(worker: Worker, scan: Scan, maps: Sequence[str] | None) -> OneShot[Filtered]:
    stamp, sources = scan.stamp(), {name: name for name in scan.maps(maps)}
    if scan.phase.count == 1 and "local" in sources:
        sources["local"] = "combined"
    names = [*dict.fromkeys(sources.values())]

    def finish(reply: Parcel) -> Filtered:
        require_unchanged(stamp, scan.stamp())
        read = _("Filtered at a scale of {scale:.3g} mm. Read as {description}.")
        notes = [read.format(scale=reply["scale"], description=scan.description()), *reply["hints"]]
        nodes, browser = {}, None
        for name in names:
            node = nodes[name] = _add_map(scan, name, reply, browser)
            node.SetDescription(notes[0])
            browser = browser or sequences.browser_of(node)
        return Filtered(scan.encoding().name, notes, **{name: nodes[source] for name, source in sources.items()})

    return OneShot(scan.submit(worker, names), scan.nodes, finish)


def set_window(volume: Node, name: str, values: np.ndarray, mask: np.ndarray) -> None:
    """From tissue alone, and with zero phase as middle grey. Slicer's own would be set by the empty background."""
    inside = np.flatnonzero(mask)
    some = values.reshape(-1, mask.size)[:, inside[:: inside.size // SAMPLED + 1]]
    signed = name not in ("swi", "mip")
    shown = 97 if signed else 99.5  # per cent; a few voxels of noise have any phase at all
    high = np.pi if name == "background" else float(np.percentile(abs(some), shown)) or 1
    display = volume.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(-high if signed else 0, high)
    display.SetInterpolate(name != "background")  # blending across a wrap would draw grey lines


def _add_map(scan: Scan, name: str, reply: Parcel, browser: Node) -> Node:
    title = f"{scan.phase.name} {titles()[name]}"
    if name == "mask":
        node = slicer.mrmlScene.AddNewNodeByClass(
            "vtkMRMLLabelMapVolumeNode", slicer.mrmlScene.GenerateUniqueName(title)
        )
        write_volume(reply["mask"].view(np.uint8), scan.grid, node)
        return node
    values = reply.pop(name)  # its room is free once the node has a copy
    node = add_series(values, scan.grid, title, browser)
    set_window(sequences.shown(node), name, values, reply["mask"])
    return node
