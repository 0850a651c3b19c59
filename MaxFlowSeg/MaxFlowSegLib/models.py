"""Between a segmentation's settings and the library's label model."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import slicer

from MaxFlowSegLib import starters
from MaxFlowSegLib.settings import IMPLICIT_BACKGROUND, Row, Settings, center_role
from voxelflow.errors import InputError
from voxelflow.solver.model import Group, Label, LabelModel
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene import segments
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.nodes import refer


def label_model(
    segmentation: Node, values: Mapping[str, int], centers: Mapping[str, Sequence[Sequence[int]]]
) -> LabelModel:
    """The model of the segments in `values`. Groups keep the members that are among them."""
    settings = Settings.of(segmentation)
    leaves, labels, groups = settings.groups(segmentation), [], []
    for segment_id, value in values.items():
        row, segment = settings.row(segment_id), segments.segment_of(segmentation, segment_id)
        name, center = segment.GetName(), centers.get(segment_id) or None
        if row.members is None:
            labels.append(Label(value, name=name, color=segment.GetColor(), smoothness=row.smoothness, bias=row.bias))
            if row.star:
                groups.append(Group([value], star=row.star, star_center=center))
        elif members := [values[leaf] for leaf in leaves[segment_id] if leaf in values]:
            groups.append(Group(members, row.smoothness, center, star=row.star, value=value, name=name))
    if implicit := settings.rows.get(IMPLICIT_BACKGROUND):
        labels.append(Label(0, smoothness=implicit.smoothness, bias=implicit.bias))
    return LabelModel(groups, labels)


def adopt(segmentation: Node, model: LabelModel) -> None:
    """Give the model's settings to the segments of the same names, adding those that are missing."""
    settings = Settings.of(segmentation)
    names = _label_names(segmentation, model)
    rows = {name: Row(model.label(value).smoothness, model.label(value).bias) for value, name in names.items()}
    centers = {}
    for group in model.groups:
        if group.weights is not None and set(group.weights) != {1}:
            raise InputError(_("Groups with weighted members work only in the library and on the command line."))
        members = tuple(names[value] for value in group.labels)
        if len(members) == 1 and group.value is None and not group.smoothness and group.star:
            name = members[0]
            rows[name] = dataclasses.replace(rows[name], star=group.star)
        elif (name := group.name or " + ".join(members) + " " + _("group")) in rows:
            raise _repeated(name)
        else:
            rows[name] = Row(group.smoothness, star=group.star, members=members)  # type: ignore[arg-type]
        if group.star_center is not None:
            centers[name] = _world_centers(segmentation, group)
    found = {name: segments.find_segment(segmentation, name) for name in rows if segments.ids_named(segmentation, name)}
    for name, segment_id in found.items():
        becomes_group = rows[name].members is not None and not settings.is_group(segment_id)
        if becomes_group and segments.has_voxels(segmentation, segment_id):
            message = _("The model makes '{name}' a group, which would replace that segment's voxels; rename it first.")
            raise InputError(message.format(name=name))

    # Nothing below can be refused.
    starters.remove_untouched(segmentation)
    found = {name: each for name, each in found.items() if each in segments.segment_ids(segmentation)}
    colors = {names[label.value]: label.color for label in model.labels if label.value}
    ids = {name: found.get(name) or segments.add_segment(segmentation, name, colors.get(name)) for name in rows}
    for name, row in rows.items():
        members = row.members and tuple(ids[member] for member in row.members)  # type: ignore[assignment]
        settings.rows[ids[name]] = dataclasses.replace(row, members=members)
    settings.rows[IMPLICIT_BACKGROUND] = Row(model.label(0).smoothness, model.label(0).bias)
    settings.store(segmentation)
    for name, points in centers.items():
        markups = new_center(segmentation, ids[name])
        for point in points:
            markups.AddControlPointWorld(point)


def new_center(segmentation: Node, segment_id: str) -> Node:
    name = _("{segment} centre").format(segment=segments.segment_of(segmentation, segment_id).GetName())
    markups = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    refer(segmentation, center_role(segment_id), markups)
    return markups


def _label_names(segmentation: Node, model: LabelModel) -> dict[int, str]:
    """A label with no name stands for the segment at its place in the list."""
    values = {label.value for label in model.labels} - {0} | {value for group in model.groups for value in group.labels}
    present = [segments.segment_of(segmentation, each).GetName() for each in segments.segment_ids(segmentation)]
    names: dict[int, str] = {}
    for value in sorted(values):
        if value < 1 or value in (group.value for group in model.groups):
            raise InputError(
                _("The model uses {value} as a label; labels start at 1 and are not groups.").format(value=value)
            )
        name = model.label(value).name or (present[value - 1] if value <= len(present) else f"Label {value}")
        if name in names.values():
            raise _repeated(name)
        names[value] = name
    return names


def _world_centers(segmentation: Node, group: Group) -> list[Sequence[float]]:
    grid = Grid(segmentation)
    try:
        return [grid.to_world(index).tolist() for index in np.array(group.star_center, float, ndmin=2)]
    except (ValueError, TypeError) as error:
        raise InputError(_("A star centre in the model is not a list of three indices.")) from error


def _repeated(name: str) -> InputError:
    return InputError(_("The name '{name}' is used twice; models find their segments by name.").format(name=name))


def portable_model(segmentation: Node) -> LabelModel:
    """The model to save. It has no star centres, which belong to one scan."""
    ids = segments.segment_ids(segmentation)
    names = [segments.segment_of(segmentation, each).GetName() for each in ids]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise _repeated(repeated[0])
    return label_model(segmentation, {each: value for value, each in enumerate(ids, 1)}, {})
