"""The PhaseFilter panel."""

import qt
import slicer

from PhaseFilterLib import loading
from PhaseFilterLib.form import PhaseForm
from PhaseFilterLib.outputs import Filtered, filter_scan
from PhaseFilterLib.preview import SlicePreview
from PhaseFilterLib.scan import WARM_UP, Scan
from PhaseFilterLib.settings import PanelSettings
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene import sequences
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import singleton
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.jobs import JobControls
from VoxelFlowSlicer.ui.module import ModulePanel
from VoxelFlowSlicer.worker.client import shared_worker

FOLLOW_MILLISECONDS = 50


class Panel(ModulePanel):
    def __init__(self) -> None:
        self.result: Filtered | None = None
        self._last_file = ""
        controls = self.controls = JobControls(shared_worker(), WARM_UP)
        loaded = {"phase": _("Phase…"), "magnitude": _("Magnitude…"), "imaginary": _("Imaginary…"), "mask": _("Mask…")}
        self.form = PhaseForm([self._load_button(role, text) for role, text in loaded.items()])
        self.preview = SlicePreview(controls.worker, self._previewed)
        self.preview_button = widgets.toggle(
            _("Preview this slice"),
            _("Filter only the slice in view, as you scroll and change settings."),
            self._follow,
        )
        self._preview_status = widgets.plain_label()
        self._preview_status.visible = False
        self.apply_button = controls.add_job(
            _("Apply"), _("Filter the whole scan, and add the maps as new volumes."), self._filter, self._present
        )
        section, layout = widgets.section(_("Filter MRI phase"))
        for widget in (self.form.widget, self.form.more, self.preview_button, self._preview_status, controls.widget):
            layout.addRow(widget)
        self._timer = qt.QTimer(section)
        self._timer.interval = FOLLOW_MILLISECONDS
        self._timer.connect("timeout()", self._tick)
        super().__init__(section)

    def attach(self) -> None:
        self.exit()
        self.result = None
        self.form.follow(singleton("vtkMRMLScriptedModuleNode", "PhaseFilter"))

    def enter(self) -> None:
        self.form.refresh()
        self.controls.open()

    def exit(self) -> None:
        self.preview_button.checked = False

    def close(self) -> None:
        super().close()
        self.exit()
        self._timer.disconnect("timeout()", self._tick)
        self.form.follow(None)
        self.controls.close()

    def _load_button(self, role: str, text: str) -> widgets.Widget:
        def start() -> OneShot[Node] | None:
            kinds = _("Images (*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd);;All files (*)")
            files = qt.QFileDialog.getOpenFileNames(self.widget, _("Choose every echo's file"), self._last_file, kinds)
            if not files:
                return None
            self._last_file = files[0]
            return loading.load(self.controls.worker, set(files))  # the order of clicks means nothing

        def present(node: Node) -> str:
            if magnitude := node.GetNodeReference(loading.OWN_MAGNITUDE):
                self.form.refer("magnitude", magnitude)
            if not (magnitude and role == "magnitude"):
                self.form.refer(role, node)
            if role == "phase":
                _show(node, fit=True)
            return _("Loaded '{name}'.").format(name=node.GetName())

        tip = _("Load a 2-D to 5-D file, or a file per echo. Echo times come from BIDS sidecars.")
        return self.controls.job_button(text, tip, start, present)

    def _previewed(self) -> tuple[Scan, str]:
        return self.form.scan(), PanelSettings.of(self.form.node).previewed

    def _follow(self, wanted: bool) -> None:
        self._timer.stop()
        self.preview.stop()
        if wanted:
            with widgets.errors_shown():
                self.preview.start()
                self._timer.start()
                self.controls.open()  # shows an installation, and can cancel it
        self.preview_button.checked = self._preview_status.visible = self._timer.isActive()
        self._preview_status.text = self.preview.message

    def _tick(self) -> None:
        self.preview.poll()
        self._preview_status.text = self.preview.message

    def _filter(self) -> OneShot[Filtered]:
        self.exit()
        scan, maps = self.form.scan(), None
        if scan.phase.count > 1 and not PanelSettings.of(self.form.node).each_echo:
            maps = [name for name in scan.maps() if name not in ("background", "local")]
        return filter_scan(self.controls.worker, scan, maps)

    def _present(self, result: Filtered) -> str:
        self.exit()
        self.result = result
        if result.local is not None:
            _show(result.local)
        _show(result.swi or result.combined)
        return "\n".join(result.notes)


def _show(node: Node, *, fit: bool = False) -> None:
    slicer.util.setSliceViewerLayers(background=sequences.shown(node), fit=fit)
    if browser := sequences.browser_of(node):
        slicer.modules.sequences.showSequenceBrowser(browser)
