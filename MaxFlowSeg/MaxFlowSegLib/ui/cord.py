"""The spinal cord's controls that the panel and the effect both offer."""

from MaxFlowSegLib.automatic.cord import Cord, Doubt
from MaxFlowSegLib.automatic.cord_measures import measure_areas
from MaxFlowSegLib.automatic.settings import CLICK_ROLE, CordSettings
from MaxFlowSegLib.ui.inputs import add_channels
from MaxFlowSegLib.ui.reports import ReportControls
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.views import jump_slices, start_placing
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.form import SettingsForm
from VoxelFlowSlicer.worker.client import shared_worker

MODEL_FILES = "NumPy (*.npz)"


class CordForm(SettingsForm[CordSettings]):
    def __init__(self) -> None:
        super().__init__(CordSettings)
        self._click = self.add_node(
            CLICK_ROLE,
            _("Point in the cord:"),
            _("If the search goes wrong, create a point list here and click in the cord. Its last point counts."),
            ["vtkMRMLMarkupsFiducialNode"],
            _("Cord"),
        )
        self._click.noneDisplay = _("Search for it")
        self._click.connect("nodeAddedByUser(vtkMRMLNode*)", start_placing)
        self._mask = self.add_segment(
            "mask",
            _("Cord mask:"),
            _("A segment to split into gray and white matter. Choosing either tissue stands for both together."),
            _("None"),
        )
        self.add_segment("outside", _("Not cord:"), _("A segment of strokes that the cord must avoid."), _("None"))
        self.add_flag(
            "keep_painted",
            _("Keep painted gray and white matter"),
            _("Treat the two tissues' voxels as strokes. Erase what is wrong, and it is labelled anew."),
        )
        add_channels(self)
        self.add_file("model", _("Model:"), _("A model that train-cord has made."), _("The default"), MODEL_FILES)
        self.begin_more()
        self.add_option("smoothness", _("Smoothness:"), slider_end=5)
        self.add_option("slice_similarity", _("Slice similarity:"), slider_end=5)
        self.add_option("device", _("Device:"))

    def show(self, settings: CordSettings) -> None:
        super().show(settings)
        self._click.enabled = self._mask.currentIndex == 0


def add_doubt_button(controls: PreviewControls) -> None:
    last = -1

    def go_to_next() -> None:
        nonlocal last
        if (edit := controls.live.edit) is None:
            return
        doubts: list[Doubt] = edit.extras["doubts"]
        if doubts:
            doubt = next((each for each in doubts if each.slice > last), doubts[0])
            jump_slices(doubt.point)
            last, said = doubt.slice, _("Slice {number}: {reason}.").format(number=doubt.slice, reason=doubt.reason)
        else:
            said = _("No slice is doubtful.")
        controls.live.message = "\n".join([said, *edit.notes])

    controls.add_action(_("Go to next doubtful slice"), _("Move the slice views there, and say why."), go_to_next)


class AreaControls(ReportControls):
    """For the segmentation that `form` follows."""

    def __init__(self, form: CordForm) -> None:
        super().__init__(shared_worker(), Cord.warm_up)
        tip = _("Make a table and a plot of the applied segments, with your corrections.")
        self.add_report(_("Measure areas"), tip, lambda: measure_areas(self.worker, form.node))
        self.section, layout = widgets.section(_("Areas"), collapsed=True)
        layout.addRow(self.widget)
