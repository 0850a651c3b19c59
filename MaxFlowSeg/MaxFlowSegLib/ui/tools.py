"""The panel's pages for the automatic tools."""

from collections.abc import Sequence
from pathlib import Path

import qt
import slicer

from MaxFlowSegLib.automatic import atlases, comparison, contrast, cord_measures
from MaxFlowSegLib.automatic.cases import SCANS
from MaxFlowSegLib.automatic.cord import Cord
from MaxFlowSegLib.automatic.report import Report
from MaxFlowSegLib.automatic.settings import (
    GRAY_NAME,
    WHITE_NAME,
    AtlasSettings,
    CombineSettings,
    CompareSettings,
    TrainingSettings,
)
from MaxFlowSegLib.settings import channels_of
from MaxFlowSegLib.ui import cord
from MaxFlowSegLib.ui.cases import SEGMENTATION, CasesForm
from MaxFlowSegLib.ui.inputs import add_channels
from MaxFlowSegLib.ui.reports import ReportControls, show_figures
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene.nodes import require_segmentation
from VoxelFlowSlicer.scene.views import shown_volume
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.editor import EmbeddedEditor
from VoxelFlowSlicer.ui.form import SettingsForm
from VoxelFlowSlicer.ui.jobs import JobControls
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
        self.controls = cord.area_controls(self.preview, form)
        areas, layout = widgets.section(_("Areas"))
        layout.addRow(self.controls.widget)
        self.edited = [form]
        rows = [form.widget, form.more, self.preview.widget, areas]
        super().__init__(_("Spinal cord"), rows, self.preview, self.controls)


class TrainingPage(Page):
    def __init__(self) -> None:
        form = self.form = CasesForm(TrainingSettings, "training")
        form.add_cases(_("Segmented cords:"), _("Only slices that hold both tissues are used, at least five in all."))
        tip = _("The name of this tissue's segment in all of them.")
        form.add_text("white", _("White matter:"), tip, WHITE_NAME)
        form.add_text("gray", _("Gray matter:"), tip, GRAY_NAME)
        form.add_text("credit", _("Credit:"), _("Whose data this is. It is stored in the model."), "")
        form.add_option("components", _("Components:"))
        self.own, self.controls = [form], JobControls(shared_worker(), Cord.warm_up)
        self._path = Path("cord-model.npz")
        self.controls.add_job(_("Train…"), _("Choose the model's file, and train."), self._start, self._told)
        super().__init__(_("Cord model"), [form.widget, self.controls.widget], self.controls)

    def _start(self) -> OneShot[int] | None:
        if not (path := qt.QFileDialog.getSaveFileName(self.widget, "", str(self._path), cord.MODEL_FILES)):
            return None
        self._path, settings = Path(path), TrainingSettings.of(self.form.node)
        return cord_measures.train(self.controls.worker, self.form.cases(), path, settings)

    def _told(self, slices: int) -> str:
        text = _("Trained on {count} slices. To use it, choose {file} as the Model under Spinal cord.")
        return text.format(count=slices, file=self._path.name)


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
