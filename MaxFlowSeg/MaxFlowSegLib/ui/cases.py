"""Choosing labelled scans: segmentations, and the volume of each."""

from pathlib import Path
from typing import Any

import qt
import slicer

from MaxFlowSegLib.automatic import atlas_folders
from MaxFlowSegLib.automatic.cases import SCANS, scan_of
from MaxFlowSegLib.automatic.settings import SCAN_ROLE
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import refer, referred
from VoxelFlowSlicer.scene.segments import has_any_voxels
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.form import SettingsForm
from VoxelFlowSlicer.ui.view import Stored

SEGMENTATION = "vtkMRMLSegmentationNode"
ATLAS_ROLE, TARGET_ROLE = "atlas", "target"
LIST_HEIGHT = 130


class CasesForm(SettingsForm[Stored]):
    """A form that can list segmentations, each with a selector for the volume that it labels."""

    def __init__(self, kind: type[Stored], role: str) -> None:
        super().__init__(kind)
        self._role, self._list = role, qt.QTreeWidget()
        self._lines: dict[Node, tuple[Any, widgets.Widget]] = {}
        self._list.setHeaderLabels([_("Segmentation"), _("Its volume")])
        self._list.rootIsDecorated, self._list.maximumHeight = False, LIST_HEIGHT
        self._list.header().setSectionResizeMode(qt.QHeaderView.Stretch)

    def add_cases(self, label: str, tip: str) -> None:
        self.add_nodes(self._role, label, tip, SEGMENTATION)
        everything = widgets.button(_("Check all"), _("Take every segmentation that is loaded."), self._check_all)
        tip = _("Load and take a folder that has a folder for each case, with files named image* and labels*.")
        self._layout.addRow("", widgets.row(everything, widgets.button(_("Load folder…"), tip, self._load_folder)))
        self._layout.addRow(self._list)

    def cases(self) -> list[Node]:
        return referred(self.node, self._role) if self.node else []

    def show(self, settings: Stored) -> None:
        super().show(settings)
        cases = self.cases()
        for gone in self._lines.keys() - cases:
            self._list.takeTopLevelItem(self._list.indexOfTopLevelItem(self._lines.pop(gone)[0]))
        self._lines |= {case: self._add_line(case) for case in cases if case not in self._lines}
        self._list.visible = bool(cases)
        for case, (item, selector) in self._lines.items():
            item.setText(0, case.GetName())
            selector.setCurrentNode(scan_of(case))

    def _check_all(self) -> None:
        """But for those of the volume that is to be labelled."""
        target = self.node.GetNodeReference(TARGET_ROLE) if self._role == ATLAS_ROLE else None
        nodes = [node for node in slicer.util.getNodesByClass(SEGMENTATION) if not node.GetHideFromEditors()]
        self.refer(self._role, *(n for n in nodes if has_any_voxels(n) and not (target and scan_of(n) is target)))

    def _load_folder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose a folder of labelled scans")):
            self.refer(self._role, *self.cases(), *atlas_folders.load(Path(folder)))

    def _add_line(self, segmentation: Node) -> tuple[Any, widgets.Widget]:
        def chosen(volume: Node) -> None:
            refer(segmentation, SCAN_ROLE, volume)
            self.refresh()

        item, selector = qt.QTreeWidgetItem(self._list), widgets.node_selector(SCANS, "", chosen)
        selector.showChildNodeTypes, selector.noneDisplay = False, _("Choose…")
        widgets.leave_keyboard_alone(selector)
        self._list.setItemWidget(item, 1, selector)
        return item, selector
