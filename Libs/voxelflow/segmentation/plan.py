"""The label model applied to the strokes that are present: seed values become the solver's label indices."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from voxelflow.errors import InputError
from voxelflow.hints import Hint
from voxelflow.segmentation.strokes import Strokes
from voxelflow.solver.model import Group, Label, LabelModel


@dataclass(frozen=True)
class Plan:
    labels: list[Label]
    label_marks: list[int]  # per label, its index into `Strokes.values`
    groups: list[Group]  # with indices into `labels` as members
    permits: np.ndarray  # bool (marks, labels)
    hints: list[Hint]

    @classmethod
    def of(cls, model: LabelModel, strokes: Strokes) -> "Plan":
        """A label with no strokes yet takes no part."""
        values = strokes.values.tolist()
        group_values = {group.value for group in model.groups}
        label_marks = [mark for mark, value in enumerate(values) if value not in group_values]
        index = {values[mark]: label for label, mark in enumerate(label_marks)}
        permits = np.eye(len(values), dtype=bool)[:, label_marks]
        groups, hints = [], []
        for group in model.groups:
            name = f"The group {group.name or group.labels!r}"
            _check(group, name, group_values)
            members = [index[label] for label in group.labels if label in index]
            if missing := [label for label in group.labels if label not in index]:
                names = ", ".join(model.label(label).name or str(label) for label in missing)
                text = "The group {group!r} has no strokes on its member {names}, which is left out."
                hints.append(Hint(text, "member-unmarked", missing, group=group.name or group.labels, names=names))
            if group.value in values:
                if not members:
                    raise InputError(f"{name} has strokes but none of its members has; mark at least one member.")
                permits[values.index(group.value), members] = True
            if members:
                weights = group.weights and [
                    w for w, label in zip(group.weights, group.labels, strict=True) if label in index
                ]
                groups.append(dataclasses.replace(group, labels=members, weights=weights))
        return cls([model.label(value) for value in index], label_marks, groups, permits, hints)

    def with_implicit_background(self, model: LabelModel) -> "Plan":
        """The extra label has the value 0 and no strokes."""
        permits = np.pad(self.permits, ((0, 0), (0, 1)))
        return dataclasses.replace(self, labels=[*self.labels, model.label(0)], permits=permits)


def _check(group: Group, name: str, group_values: set[int | None]) -> None:
    group.plain_smoothness()
    if min(group.labels) < 1 or (group.value is not None and group.value < 1):
        raise InputError(f"{name} must name seed values, which start at 1.")
    if group_values.intersection(group.labels):
        raise InputError(f"{name} names a group as a member; list that group's labels instead.")
