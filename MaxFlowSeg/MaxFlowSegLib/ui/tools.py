"""The panel's pages for the automatic tools."""

from collections.abc import Sequence

import qt
import slicer

from MaxFlowSegLib.automatic import atlases, comparison, contrast
from MaxFlowSegLib.automatic.cases import SCANS
from MaxFlowSegLib.automatic.cord import Cord
from MaxFlowSegLib.automatic.report import Report
from MaxFlowSegLib.automatic.settings import (
    AtlasSettings,
    CombineSettings,
    CompareSettings,
)
from MaxFlowSegLib.settings import channels_of
from MaxFlowSegLib.ui import cord
from MaxFlowSegLib.ui.cases import SEGMENTATION, CasesForm
from MaxFlowSegLib.ui.inputs import add_channels
from MaxFlowSegLib.ui.reports import ReportControls, show_figures
from MaxFlowSegLib.ui.training import Training
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene.nodes import require_segmentation
from VoxelFlowSlicer.scene.views import shown_volume
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.editor import EmbeddedEditor
from VoxelFlowSlicer.ui.form import SettingsForm
from VoxelFlowSlicer.ui.status import WorkerControls
from VoxelFlowSlicer.ui.view import SettingsView
from VoxelFlowSlicer.worker.client import shared_worker


class Page:
    """`edited` are its views of the editor's segmentation, and `own` those of the panel's node."""

    edited: Sequence[SettingsView] = ()
    own: Sequence[SettingsView] = ()

    def __init__(self, title: str, rows: Sequence[widgets.Widget], *drivers: WorkerControls) -> None:
        self.title, self.drivers, self.widget = title, drivers, qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        for row in rows:
            layout.addWidget(row)
        layout.addStretch(1)

    def open(self) -> None:
        """Call when the page comes into view."""
        for view in self.own:
            view.refresh()
        for controls in self.drivers:
            controls.open()


class AtlasPage(Page):
    VOLUME_ROLE, HIERARCHY_ROLE = "target", "hierarchy"

    def __init__(self, editor: EmbeddedEditor) -> None:
        self._editor = editor
        form = self.form = CasesForm(AtlasSettings, "atlas")
        form.add_node(self.VOLUME_ROLE, _("Volume:"), _("The scan to label. The result is a new segmentation."), SCANS)
        add_channels(form)
        form.add_cases(_("Atlases:"), _("Segmentations of other scans. Their segments are matched by name."))
        form.add_node(
            self.HIERARCHY_ROLE,
            _("Label model of:"),
            _("The segmentation whose groups, smoothness and bias apply, by name."),
            [SEGMENTATION],
        ).noneDisplay = _("The first atlas with groups")
        form.add_option("registration", _("Registration:"))
        form.add_option("smoothness", _("Smoothness:"), slider_end=5)
        form.begin_more()
        form.add_option("stiffness", _("Stiffness:"), slider_end=5)
        form.add_option("fusion", _("Fusion:"))
        form.add_option("intensity_weight", _("Intensity model:"), slider_end=5)
        form.add_option("device", _("Device:"))
        self.own, self.controls = [form], ReportControls(shared_worker(), atlases.WARM_UP)
        self.controls.add_report(_("Fuse"), _("Register the atlases and fuse their labels."), self._start, self._show)
        super().__init__(_("Atlases"), [form.widget, form.more, self.controls.widget], self.controls)

    def open(self) -> None:
        shown = shown_volume()
        if self.form.node.GetNodeReference(self.VOLUME_ROLE) is None and shown and shown.GetClassName() in SCANS:
            self.form.refer(self.VOLUME_ROLE, shown)
        super().open()

    def _start(self) -> OneShot[Report]:
        node = self.form.node
        volume, hierarchy = map(node.GetNodeReference, (self.VOLUME_ROLE, self.HIERARCHY_ROLE))
        fusion = atlases.Fusion([volume, *channels_of(node)], self.form.cases(), hierarchy, AtlasSettings.of(node))
        return fusion.start(self.controls.worker)

    def _show(self, report: Report) -> None:
        node = report.segmentation
        volume = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
        for atlas in self.form.cases():
            atlas.SetDisplayVisibility(False)  # they would cover the result
        self._editor.widget.setSegmentationNode(node)
        self._editor.widget.setSourceVolumeNode(volume)
        slicer.util.setSliceViewerLayers(background=volume)


class CordPage(Page):
    def __init__(self, editor: EmbeddedEditor) -> None:
        form, live = cord.CordForm(), LivePreview(shared_worker(), Cord, widgets.show_error)
        self.preview = PreviewControls(live, editor.editor_node, editor.widget.saveStateForUndo)
        cord.add_doubt_button(self.preview)
        self.areas = cord.AreaControls(form)
        self.training = Training()
        self.edited, self.own = [form], [self.training.form]
        rows = [form.widget, form.more, self.preview.widget, self.areas.section, self.training.widget]
        super().__init__(_("Spinal cord"), rows, self.preview, self.areas, self.training.controls)


class ContrastPage(Page):
    def __init__(self, editor: EmbeddedEditor) -> None:
        self._editor = editor
        form = self.form = SettingsForm(CombineSettings)
        add_channels(form)
        tip = _("A segment painted in this tissue. If only two are visible, the first is bright.")
        form.add_segment("bright", _("Bright tissue:"), tip, _("Automatic"))
        form.add_segment("dark", _("Dark tissue:"), tip, _("Automatic"))
        form.add_segment("noise", _("Noise in:"), _("A uniform region to measure noise in."), _("The two tissues"))
        form.add_option("method", _("Method:"))
        self.edited, self.controls = [form], ReportControls(shared_worker(), contrast.WARM_UP)
        tip = _("Add the weighted sum of the source volume and the extra channels that separates the tissues best.")
        self.controls.add_report(_("Combine"), tip, self._start, self._show)
        super().__init__(_("Contrast"), [form.widget, self.controls.widget], self.controls)

    def _start(self) -> OneShot[Report]:
        require_segmentation(node := self.form.node)
        volumes = [self._editor.widget.sourceVolumeNode(), *channels_of(node)]
        return contrast.combine(self.controls.worker, volumes, node, CombineSettings.of(node))

    def _show(self, report: Report) -> None:
        show_figures(report)
        slicer.util.setSliceViewerLayers(background=report.volume)


class ComparePage(Page):
    ROLES = ("compared", "reference")

    def __init__(self) -> None:
        form = self.form = SettingsForm(CompareSettings)
        form.add_node(self.ROLES[0], _("Segmentation:"), _("The one to judge."), [SEGMENTATION])
        form.add_node(self.ROLES[1], _("Reference:"), _("Segments are matched by name."), [SEGMENTATION])
        self.own, self.controls = [form], ReportControls(shared_worker(), contrast.WARM_UP)
        self.controls.add_report(
            _("Compare"),
            _("Make a table of overlap, volumes and distances."),
            lambda: comparison.compare(self.controls.worker, *map(form.node.GetNodeReference, self.ROLES)),
        )
        super().__init__(_("Compare"), [form.widget, self.controls.widget], self.controls)
