"""Multi-atlas fusion of nodes in the scene, into a new segmentation."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer

from MaxFlowSegLib import models
from MaxFlowSegLib.automatic.cases import LabelledScan, checked_volumes, keys_of, nodes_of
from MaxFlowSegLib.automatic.report import Report
from MaxFlowSegLib.automatic.settings import AtlasSettings
from MaxFlowSegLib.settings import CHANNEL_ROLE, Settings
from voxelflow.errors import InputError
from voxelflow.solver.model import LabelModel
from voxelflow.solver.model_file import model_to_json
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import listed
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.edit import Edit
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.nodes import refer, require_segmentation
from VoxelFlowSlicer.scene.tables import add_table
from VoxelFlowSlicer.scene.volumes import worker_image
from VoxelFlowSlicer.worker.client import Worker
from VoxelFlowSlicer.worker.parcels import Parcel

WARM_UP = "atlas.warm"
MAX_NAMES = 254


class AtlasFusion:
    """The label model is that of the segmentation `hierarchy`, or else of the first atlas that has groups."""

    def __init__(self, volumes: Any, atlases: Any, hierarchy: Node, settings: AtlasSettings) -> None:
        self._options, self._volumes = settings.all_options(), checked_volumes(volumes)
        self._atlases = [LabelledScan.of(atlas, extra_channels=len(self._volumes) > 1) for atlas in listed(atlases)]
        if not self._atlases:
            raise InputError(_("Choose at least one atlas."))
        labelled = [atlas.segmentation for atlas in self._atlases]
        if hierarchy is None:
            hierarchy = next((node for node in labelled if Settings.of(node).groups(node)), None)
        else:
            require_segmentation(hierarchy)
        self._grid, self._notes = Grid(self._volumes[0]), list[str]()
        self._segments = self._taking_part(labelled, hierarchy)
        self._values = {key: value for value, key in enumerate(self._segments, 1)}
        self._names = [segment.GetName() for segment in self._segments.values()]
        self._hierarchy = hierarchy

    def start(self, worker: Worker) -> OneShot[Report]:
        axes, spacing = self._grid.world_axes()
        arrays, atlases = Parcel(), []
        for number, atlas in enumerate(self._atlases):
            grid = self._grid if self._options["registration"] == "none" else Grid(atlas.volumes[0])
            arrays |= atlas.arrays(number, self._values, grid)
            own_axes, own_spacing = grid.world_axes()
            direction = np.linalg.solve(axes, own_axes).tolist()
            atlases.append({"spacing": own_spacing, "direction": direction, "name": atlas.name})
        self._keep_drawn([arrays[f"labels_{number}"] for number in range(len(atlases))])
        model = LabelModel() if self._hierarchy is None else self._label_model(self._hierarchy)
        request = {
            "atlases": atlases,
            "names": self._names,
            "model": model_to_json(model),
            "keywords": self._options | {"spacing": spacing},
        }
        job = worker.submit("atlas.fuse", request | arrays, worker_image(self._volumes, self._grid))
        return OneShot(job, [*self._volumes, *nodes_of(self._atlases)], functools.partial(self._write, model))

    def _taking_part(self, labelled: Sequence[Node], hierarchy: Node) -> dict[str, Any]:
        """By `name_key`, a copy of the first segment of each name that is shown somewhere and is no group."""
        groups = {keys_of(n)[each] for n in filter(None, (*labelled, hierarchy)) for each in Settings.of(n).groups(n)}
        shown = {key for node in labelled for key in map(keys_of(node).get, segments.visible_ids(node))}
        found: dict[str, Any] = {}
        for node in labelled:
            for each, key in keys_of(node).items():
                if key not in found and key not in groups:
                    found[key] = slicer.vtkSegment()
                    found[key].DeepCopyMetadata(segments.segment_of(node, each))
                    # The atlas may be marked as completed, but nobody has checked the result.
                    found[key].RemoveTag(slicer.vtkSlicerSegmentationsModuleLogic.GetStatusTagName())
        if hidden := [found.pop(key).GetName() for key in list(found) if key not in shown]:
            self._notes.append(_("Hidden in every atlas, so left out: {names}.").format(names=", ".join(hidden)))
        if not 1 <= len(found) <= MAX_NAMES:
            message = _("The atlases show {count} differently named segments; give 1 to {most}.")
            raise InputError(message.format(count=len(found), most=MAX_NAMES))
        return found

    def _keep_drawn(self, label_maps: Sequence[np.ndarray]) -> None:
        drawn = {value for labels in label_maps for value in np.flatnonzero(np.bincount(labels[labels != 0]))}
        if names := ", ".join(name for value, name in enumerate(self._names, 1) if value not in drawn):
            note = _("Empty or covered by smaller segments in every atlas, so left out: {names}.")
            self._notes.append(note.format(names=names))
        self._values = {key: value for key, value in self._values.items() if value in drawn}

    def _label_model(self, node: Node) -> LabelModel:
        keys, groups = keys_of(node), Settings.of(node).groups(node)
        plain = {self._values[key]: each for each, key in keys.items() if key in self._values}
        values = {each: value for value, each in (*plain.items(), *enumerate(groups, MAX_NAMES + 1))}
        if strangers := {leaf for leaves in groups.values() for leaf in leaves} - values.keys():
            names = ", ".join(sorted(segments.segment_of(node, each).GetName() for each in strangers))
            self._notes.append(_("In a group but in no atlas: {names}.").format(names=names))
        model, ours = models.label_model(node, values, {}), ["", *self._names]
        if any(group.star for group in model.groups):
            self._notes.append(_("Star shapes do not apply to atlases."))
        return LabelModel(
            [
                dataclasses.replace(group, star=None) for group in model.groups if group.value
            ],  # not a lone segment's star
            [dataclasses.replace(label, name=ours[label.value]) for label in model.labels],
        )

    def _write(self, model: LabelModel, reply: Parcel) -> Report:
        (volume, *channels), labels = self._volumes, reply["labels"]
        node = segments.add_segmentation(volume, _("{name} from atlases").format(name=volume.GetName()))
        refer(node, CHANNEL_ROLE, *channels)
        labelmap = segments.cropped_labelmap(labels, self._grid)
        with slicer.util.NodeModify(node):
            for key, value in self._values.items():
                segments.add_stored_segment(node, "", self._segments[key], labelmap, value)
        models.adopt(node, model)
        if groups := Settings.of(node).groups(node):
            keep_others = slicer.vtkMRMLSegmentEditorNode.OverwriteNone
            Edit(node, self._grid, {}, labels, labels, keep_others, unions=groups).apply(lambda: None)
        rows = [_row(atlas, report) for atlas, report in zip(self._atlases, reply["reports"], strict=True)]
        titles = {"atlas": _("Atlas"), "similarity": _("Similarity"), "agreement": _("Agreement"), "used": _("Used")}
        table = add_table(rows, titles, _("{name} atlases").format(name=volume.GetName()))
        used = _("Fused {used} of {count} atlases.").format(used=sum(row["used"] for row in rows), count=len(rows))
        return Report(table, rows, [used, *self._notes, *reply["hints"]], segmentation=node)


def _row(atlas: LabelledScan, report: Mapping[str, Any]) -> dict[str, Any]:
    figures = {name: float(report[name]) for name in ("similarity", "agreement")}
    return {"atlas": atlas.segmentation.GetName(), **figures, "used": int(report["used"])}
