"""The panel's further inputs: extra channels and a region of interest."""

import qt
import slicer

from MaxFlowSegLib import settings
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.views import start_placing
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.view import SettingsView


class InputsForm(SettingsView[settings.Settings]):
    def __init__(self) -> None:
        super().__init__(settings.Settings)
        self._channels = slicer.qMRMLCheckableNodeComboBox()
        self._channels.nodeTypes = ["vtkMRMLScalarVolumeNode"]
        self._channels.toolTip = _("Other scans of the same anatomy, used together with the source volume.")
        self._channels.setMRMLScene(slicer.mrmlScene)
        self._channels.connect("checkedNodesChanged()", self._set_channels)
        self._roi = widgets.node_selector(
            ["vtkMRMLMarkupsROINode"], _("Fill this box and change nothing outside it."), self._set_roi, _("Region")
        )
        self._roi.noneDisplay = _("Follow the strokes")
        self._roi.connect("nodeAddedByUser(vtkMRMLNode*)", start_placing)
        self.widget, layout = widgets.form()
        layout.addRow(_("Extra channels:"), self._channels)
        layout.addRow(_("Region:"), self._roi)

    def show(self, _stored: settings.Settings) -> None:
        node = self.node
        channels = settings.channels_of(node) if node else []
        with widgets.silenced(self._channels):
            for volume in (*self._channels.checkedNodes(), *channels):
                self._channels.setCheckState(volume, qt.Qt.Checked if volume in channels else qt.Qt.Unchecked)
        with widgets.silenced(self._roi):
            self._roi.setCurrentNode(node and settings.roi_of(node))

    def _set_channels(self) -> None:
        self.refer(settings.CHANNEL_ROLE, *self._channels.checkedNodes())

    def _set_roi(self, roi: Node) -> None:
        self.refer(settings.ROI_ROLE, roi)
