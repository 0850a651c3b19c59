"""The panel's further inputs: extra channels and a region of interest."""

from MaxFlowSegLib import settings
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.views import start_placing
from VoxelFlowSlicer.ui.form import SettingsForm


class InputsForm(SettingsForm[settings.Settings]):
    def __init__(self) -> None:
        super().__init__(settings.Settings)
        add_channels(self)
        tip = _("Fill this box and change nothing outside it.")
        roi = self.add_node(settings.ROI_ROLE, _("Region:"), tip, ["vtkMRMLMarkupsROINode"], _("Region"))
        roi.noneDisplay = _("Follow the strokes")
        roi.connect("nodeAddedByUser(vtkMRMLNode*)", start_placing)


def add_channels(form: SettingsForm) -> None:
    tip = _("Other scans of the same anatomy, used together with the volume.")
    form.add_nodes(settings.CHANNEL_ROLE, _("Extra channels:"), tip, "vtkMRMLScalarVolumeNode")
