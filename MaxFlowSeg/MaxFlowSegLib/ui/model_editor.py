"""The panel's tools for the label model: groups, star centres, presets and files."""

import itertools
from typing import Any

import qt

from MaxFlowSegLib import models, settings
from MaxFlowSegLib.logic import MaxFlowSegLogic
from MaxFlowSegLib.presets import presets
from MaxFlowSegLib.ui.tree import SegmentTree
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.segments import ids_named, segment_of
from VoxelFlowSlicer.scene.views import start_placing
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.editor import EmbeddedEditor
from VoxelFlowSlicer.ui.view import SettingsView


class ModelEditor(SettingsView[settings.Settings]):
    """`section` holds everything; `widget` is the part that needs a segmentation."""

    def __init__(self, editor: EmbeddedEditor) -> None:
        super().__init__(settings.Settings)
        self._editor, self._logic = editor, MaxFlowSegLogic()
        self._groups: dict[str, str] = {}  # names by ID
        self.tree = SegmentTree(with_bias=True)
        self.tree.widget.connect("itemSelectionChanged()", self._select_in_editor)
        editor.on_segment_selected = self._select_in_tree

        self._presets = qt.QComboBox()
        self._presets.addItems([_("Choose a preset…"), *(title for title, _model in presets().values())])
        self._presets.connect("activated(int)", self._use_preset)
        load = widgets.button(_("Load…"), _("Take groups and settings from a file, by segment name."), self._load)
        self._save_button = widgets.button(_("Save…"), _("Write the groups and settings to a file."), self._save)
        self._new = widgets.button(
            _("New group"), _("Group the selected rows. Paint on a group to say 'one of these'."), self._new_group
        )
        self._join = qt.QComboBox()
        self._join.toolTip = _("Add the selected rows to a group. They stay in their other groups.")
        self._join.connect("activated(int)", self._join_group)
        self._leave = widgets.button(
            _("Leave group"), _("Take the selected rows out of the group above them."), self._leave_group
        )
        self._center = widgets.node_selector(
            ["vtkMRMLMarkupsFiducialNode"], _("Points from which the selected row is star-shaped."), self._set_center
        )
        self._center.noneDisplay = _("From the strokes")
        self._place = widgets.button(
            _("Place"), _("Click in a view to add a star centre for the selected row."), self._place_center
        )

        self.widget, tools = widgets.form()
        tools.addRow(self.tree.widget)
        tools.addRow(widgets.row(self._new, self._join, self._leave))
        tools.addRow(_("Star centre:"), widgets.row(self._center, self._place))
        self.section, layout = widgets.section(_("Groups and shapes"), collapsed=True)
        layout.addRow(widgets.row(self._presets, load, self._save_button))
        layout.addRow(self.widget)
        widgets.leave_keyboard_alone(self.section)

    def follow(self, segmentation: Node) -> None:
        self.tree.follow(segmentation)
        super().follow(segmentation)

    def show(self, stored: settings.Settings) -> None:
        node, selected = self.node, self._selected_ids()
        groups = {each: segment_of(node, each).GetName() for each in stored.groups(node)} if node else {}
        if list(groups.items()) != list(self._groups.items()) or not self._join.count:
            self._groups = groups
            self._join.clear()
            self._join.addItems([_("Add to group…"), *groups.values()])
        self._save_button.enabled = node is not None
        self._new.enabled = bool(selected)
        self._join.enabled = bool(selected and groups)
        self._leave.enabled = any(len(path) > 1 for path in self.tree.selected())
        self._center.enabled = self._place.enabled = len(selected) == 1
        with widgets.silenced(self._center):
            self._center.setCurrentNode(settings.center_of(node, selected[0]) if len(selected) == 1 else None)

    def _selected_ids(self) -> list[str]:
        ids = dict.fromkeys(path[-1] for path in self.tree.selected())
        return [each for each in ids if self.node and segment_of(self.node, each)]

    def _selected_segments(self) -> list[Any]:
        """Not IDs, which may be other segments' names."""
        return [segment_of(self.node, each) for each in self._selected_ids()]

    def _select_in_editor(self) -> None:
        if len(selected := self._selected_ids()) == 1:
            self._editor.widget.setCurrentSegmentID(selected[0])
        self.refresh()

    def _select_in_tree(self, segment_id: str) -> None:
        if self._selected_ids() != [segment_id]:
            self.tree.select(segment_id)
            self.refresh()

    def _use_preset(self, index: int) -> None:
        self._presets.currentIndex = 0
        if index:
            with widgets.errors_shown():
                self._logic.use_preset(self._editor.segmentation(), list(presets())[index - 1])

    def _load(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.section, _("Load a label model"), "", "JSON (*.json)"):
            self._logic.load_model(self._editor.segmentation(), path)

    def _save(self) -> None:
        if path := widgets.path_to_save(self.section, _("Save the label model"), "model.json", "JSON (*.json)"):
            self._logic.save_model(self.node, path)

    def _new_group(self) -> None:
        names = (_("Group {number}").format(number=number) for number in itertools.count(1))
        name = next(name for name in names if not ids_named(self.node, name))
        self._logic.add_group(self.node, name, self._selected_segments())

    def _join_group(self, index: int) -> None:
        self._join.currentIndex = 0
        if index:
            group = list(self._groups)[index - 1]
            with widgets.errors_shown(), self.editing() as stored:
                stored.change(group, members=(*(stored.row(group).members or ()), *self._selected_ids()))

    def _leave_group(self) -> None:
        with self.editing() as stored:
            for *_above, group, member in (path for path in self.tree.selected() if len(path) > 1):
                stored.change(group, members=[each for each in stored.row(group).members or () if each != member])

    def _set_center(self, markups: Node) -> None:
        if len(selected := self._selected_segments()) == 1:
            with widgets.errors_shown():
                self._logic.configure_segment(self.node, selected[0], center=markups)

    def _place_center(self) -> None:
        (segment_id,) = self._selected_ids()
        markups = settings.center_of(self.node, segment_id) or models.new_center(self.node, segment_id)
        self._set_center(markups)
        start_placing(markups)
