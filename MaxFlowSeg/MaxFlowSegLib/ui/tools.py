"""The panel's pages for the automatic tools."""

import abc
from collections.abc import Callable, Sequence

import qt

from MaxFlowSegLib import starters
from MaxFlowSegLib.automatic import atlases, comparison, contrast, cord_sample, samples
from MaxFlowSegLib.automatic.cases import SCANS, scan_of
from MaxFlowSegLib.automatic.cord import Cord
from MaxFlowSegLib.automatic.report import Report
from MaxFlowSegLib.automatic.settings import (
    AtlasSettings,
    CombineSettings,
    CompareSettings,
)
from MaxFlowSegLib.settings import channels_of
from MaxFlowSegLib.ui import cord
from MaxFlowSegLib.ui.cases import ATLAS_ROLE, SEGMENTATION, TARGET_ROLE, CasesForm
from MaxFlowSegLib.ui.inputs import add_channels
from MaxFlowSegLib.ui.reports import ReportControls, show_figures
from MaxFlowSegLib.ui.training import Training
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import require_segmentation
from VoxelFlowSlicer.scene.views import show_volume
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.editor import EmbeddedEditor, segmentation_of
from VoxelFlowSlicer.ui.form import SettingsForm
from VoxelFlowSlicer.ui.status import WorkerControls
from VoxelFlowSlicer.ui.view import SettingsView
from VoxelFlowSlicer.worker.client import shared_worker


class Page(abc.ABC):
    """`edited` are its views of the editor's segmentation, and `own` those of the panel's node.

    The first driver's controls come first, then the editor if the page uses one, then the other rows.
    """

    edited: Sequence[SettingsView] = ()
    own: Sequence[SettingsView] = ()
    manual_page = "slicer-automatic.md"

    def __init__(
        self, title: str, rows: Sequence[widgets.Widget], *drivers: WorkerControls, editor: EmbeddedEditor | None = None
    ) -> None:
        self.title, self.drivers, self._hosted, self.widget = title, drivers, editor, qt.QWidget()
        self._layout = qt.QVBoxLayout(self.widget)
        self._layout.setContentsMargins(0, 4, 0, 0)
        for row in (drivers[0].widget, *rows, drivers[0].device_line):
            self._layout.addWidget(row)
        self._layout.addStretch(1)

    @property
    def uses_editor(self) -> bool:
        return self._hosted is not None

    @abc.abstractmethod
    def load_sample(self) -> None: ...

    def prepare(self, editor: EmbeddedEditor) -> None:
        """Make the editor's segmentation ready for this tool."""
        if segmentation := editor.widget.segmentationNode():
            starters.remove_untouched(segmentation)

    def open(self) -> None:
        """Call when the page comes into view."""
        if self._hosted is not None:
            self._layout.insertWidget(1, self._hosted.widget)
        for view in self.own:
            view.refresh()
        for controls in self.drivers:
            controls.open()

    def pause(self) -> None:
        """A preview goes out of sight with its controls."""
        for controls in self.drivers:
            if isinstance(controls, PreviewControls):
                controls.pause()


class AtlasPage(Page):
    HIERARCHY_ROLE = "hierarchy"

    def __init__(self, editor: EmbeddedEditor) -> None:
        self._editor = editor
        form = self.form = CasesForm(AtlasSettings, ATLAS_ROLE)
        form.add_node(TARGET_ROLE, _("Volume:"), _("The scan to label. The result is a new segmentation."), SCANS)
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
        super().__init__(_("Atlases"), [form.widget, form.more], self.controls)

    def load_sample(self) -> None:
        volume, cases = samples.load_atlases()
        self.form.refer(TARGET_ROLE, volume)
        self.form.refer(ATLAS_ROLE, *cases)

    def see(self, volume: Node, *, is_new: bool) -> None:
        is_wanted = is_new or self.form.node.GetNodeReference(TARGET_ROLE) is None
        if is_wanted and volume.GetClassName() in SCANS and volume not in map(scan_of, self.form.cases()):
            self.form.refer(TARGET_ROLE, volume)

    def _start(self) -> OneShot[Report]:
        node = self.form.node
        volume, hierarchy = map(node.GetNodeReference, (TARGET_ROLE, self.HIERARCHY_ROLE))
        fusion = atlases.AtlasFusion([volume, *channels_of(node)], self.form.cases(), hierarchy, AtlasSettings.of(node))
        return fusion.start(self.controls.worker)

    def _show(self, report: Report) -> None:
        node = report.segmentation
        volume = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
        for atlas in self.form.cases():
            atlas.SetDisplayVisibility(False)  # they would cover the result
        self._editor.choose(volume, node)
        show_volume(volume)
        show_figures(report)


class CordPage(Page):
    def __init__(self, editor: EmbeddedEditor) -> None:
        form, live = cord.CordForm(), LivePreview(shared_worker(), Cord, widgets.show_error)
        self.preview = PreviewControls(live, lambda: editor.widget)
        self.preview.editor_node = editor.editor_node
        cord.add_doubt_button(self.preview)
        self.areas = cord.AreaControls(form)
        self.training = Training()
        self.edited, self.own = [form], [self.training.form]
        rows = [self.preview.display, form.widget, form.more, self.areas.section, self.training.widget]
        super().__init__(_("Spinal cord"), rows, self.preview, self.areas, self.training.controls, editor=editor)

    def load_sample(self) -> None:
        cord_sample.load()


class ContrastPage(Page):
    def __init__(self, editor: EmbeddedEditor, on_shown: Callable[[], object]) -> None:
        self._editor, self._on_shown = editor, on_shown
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
        super().__init__(_("Contrast"), [form.widget], self.controls, editor=editor)

    def load_sample(self) -> None:
        samples.load_contrasts()

    def _start(self) -> OneShot[Report]:
        require_segmentation(node := self.form.node)
        volumes = [self._editor.widget.sourceVolumeNode(), *channels_of(node)]
        return contrast.combine(self.controls.worker, volumes, node, CombineSettings.of(node))

    def _show(self, report: Report) -> None:
        show_figures(report)
        show_volume(report.volume)
        self._on_shown()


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
        super().__init__(_("Compare"), [form.widget], self.controls)

    def load_sample(self) -> None:
        for role, node in zip(self.ROLES, samples.load_pair(), strict=True):
            self.form.refer(role, node)

    def see(self, volume: Node) -> None:
        if self.form.node.GetNodeReference(self.ROLES[0]) is None:
            self.form.refer(self.ROLES[0], segmentation_of(volume, None))
