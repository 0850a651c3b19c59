"""The label model as a tree. A segment appears under every group that holds it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import qt

from MaxFlowSegLib.settings import Row, Settings
from voxelflow.solver.model import STAR_SHAPES
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.segments import segment_ids, segment_of
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.view import SettingsView

Path = tuple[str, ...]  # segment IDs, from a top-level row down
STARS = (None, *STAR_SHAPES)
LARGEST_WEIGHT = 100
FEWEST_ROWS, MOST_ROWS = 3, 8


@dataclass(frozen=True)
class Line:
    item: Any
    smoothness: widgets.Widget
    star: widgets.Widget
    bias: widgets.Widget | None


class SegmentTree(SettingsView[Settings]):
    def __init__(self, *, with_bias: bool) -> None:
        super().__init__(Settings)
        self._with_bias = with_bias
        self._lines: dict[Path, Line] = {}
        self._outline: list[tuple[Path, bool]] | None = None
        self.widget = qt.QTreeWidget()
        titles = [_("Segment"), _("Smoothness"), _("Star-shaped"), _("Bias")][: 3 + with_bias]
        self.widget.setHeaderLabels(titles)
        self.widget.selectionMode = qt.QAbstractItemView.ExtendedSelection
        self.widget.indentation, self.widget.focusPolicy = 14, qt.Qt.StrongFocus
        header = self.widget.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        header.setSectionResizeMode(0, qt.QHeaderView.Stretch)

    def selected(self) -> list[Path]:
        return [path for path, line in self._lines.items() if line.item.isSelected()]

    def select(self, segment_id: str) -> None:
        with widgets.silenced(self.widget):
            for path, line in self._lines.items():
                line.item.setSelected(path[-1] == segment_id)

    def show(self, settings: Settings) -> None:
        present = segment_ids(self.node) if self.node else []
        members = {member for each in present for member in settings.row(each).members or ()}
        tops = [each for each in present if each not in members]
        outline = [(path, settings.is_group(path[-1])) for top in tops for path in _paths(settings, present, (top,))]
        if outline != self._outline:  # otherwise the widget being edited would be destroyed
            self._outline = outline
            self._build(outline)
        for path, line in self._lines.items():
            self._fill(line, segment_of(self.node, path[-1]), settings.row(path[-1]))

    def _build(self, outline: list[tuple[Path, bool]]) -> None:
        selected, self._lines = self.selected(), {}
        with widgets.silenced(self.widget):
            self.widget.clear()
            for path, is_group in outline:
                self._lines[path] = self._line(path, is_group)
                self._lines[path].item.setSelected(path in selected)
            self.widget.expandAll()
        rows = min(max(len(outline), FEWEST_ROWS), MOST_ROWS)
        height = max(
            [self.widget.header().sizeHint.height(), *(line.star.sizeHint.height() for line in self._lines.values())]
        )
        self.widget.setFixedHeight((rows + 1) * (height + 2) + 4)

    def _line(self, path: Path, is_group: bool) -> Line:
        item, segment_id = qt.QTreeWidgetItem(), path[-1]
        if len(path) == 1:
            self.widget.addTopLevelItem(item)
        else:
            self._lines[path[:-1]].item.addChild(item)
        smoothness = self._number(segment_id, "smoothness", 0, _("Multiplies the overall smoothness for this outline."))
        star = qt.QComboBox()
        star.addItems([_("No"), _("Straight"), _("Geodesic")])
        star.toolTip = _("Keep it in one piece, all visible from its centre along straight lines or along the image.")
        star.connect("currentIndexChanged(int)", lambda index: self._set(segment_id, star=STARS[index]))
        bias = None
        if self._with_bias and not is_group:
            bias = self._number(
                segment_id, "bias", -LARGEST_WEIGHT, _("Above 0 the segment grows; below 0 it shrinks.")
            )
        for column, editor in enumerate((smoothness, star, bias), 1):
            if editor is not None:
                widgets.leave_keyboard_alone(editor)
                self.widget.setItemWidget(item, column, editor)
        return Line(item, smoothness, star, bias)

    def _number(self, segment_id: str, name: str, minimum: float, tip: str) -> widgets.Widget:
        box = qt.QDoubleSpinBox()
        box.minimum, box.maximum, box.singleStep = minimum, LARGEST_WEIGHT, 0.1
        box.keyboardTracking = False
        box.toolTip = tip
        box.connect("valueChanged(double)", lambda value: self._set(segment_id, **{name: value}))
        return box

    def _fill(self, line: Line, segment: Any, row: Row) -> None:
        line.item.setText(0, segment.GetName())
        line.item.setData(0, qt.Qt.DecorationRole, qt.QColor(*(round(255 * part) for part in segment.GetColor())))
        with widgets.silenced(line.star):
            line.star.currentIndex = STARS.index(row.star)
        for box, value in ((line.smoothness, row.smoothness), (line.bias, row.bias)):
            if box is not None:
                with widgets.silenced(box):
                    box.value = value

    def _set(self, segment_id: str, **values: Any) -> None:
        with widgets.errors_shown(), self.editing() as settings:
            settings.change(segment_id, **values)


def _paths(settings: Settings, present: list[str], path: Path) -> Iterator[Path]:
    yield path
    for member in settings.row(path[-1]).members or ():
        if member in present:
            yield from _paths(settings, present, (*path, member))
