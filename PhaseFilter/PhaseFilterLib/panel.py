"""The PhaseFilter panel."""

import qt
import slicer

from PhaseFilterLib import loading, sample
from PhaseFilterLib.form import PhaseForm
from PhaseFilterLib.outputs import Filtered, filter_scan, titles
from PhaseFilterLib.preview import SlicePreview
from PhaseFilterLib.scan import WARM_UP, Scan
from PhaseFilterLib.settings import PanelSettings
from VoxelFlowSlicer.errors import EXPECTED
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene import sequences
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.nodes import is_in_scene, singleton
from VoxelFlowSlicer.scene.views import show_volume
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.jobs import JobControls
from VoxelFlowSlicer.ui.module import ModulePanel
from VoxelFlowSlicer.worker.client import shared_worker

FOLLOW_MILLISECONDS = 50


class PhasePanel(ModulePanel):
    manual_page = "slicer-phase.md"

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
        controls.add_button(self.preview_button)
        self.apply_button = controls.add_job(
            _("Apply"), _("Filter the whole scan, and add the maps as new volumes."), self._filter, self._present
        )
        self._maps: list[Node] = []
        self._map_box = qt.QComboBox()
        self._map_box.toolTip = _("Which of the new volumes the views show.")
        self._map_box.connect("activated(int)", self._show_map)
        self._switch, layout = widgets.form()
        layout.addRow(_("Show:"), self._map_box)
        widgets.leave_keyboard_alone(self._switch)
        self._preview_timer = qt.QTimer(self._switch)
        self._preview_timer.interval = FOLLOW_MILLISECONDS
        self._preview_timer.connect("timeout()", self._tick)
        self._closing = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self._end_preview)
        rows = controls.widget, self._preview_status, self._switch, self.form.widget, self.form.more
        super().__init__(*rows, controls.device_line)

    def attach(self) -> None:
        self._end_preview()
        self.result, self._switch.visible = None, False
        self.form.follow(singleton("vtkMRMLScriptedModuleNode", "PhaseFilter"))

    def load_sample(self) -> None:
        sample.load()

    def see(self, volume: Node, *, is_new: bool) -> None:
        """Only what is plainly phase, since a magnitude or a result may be on screen just as well."""
        phase = sequences.whole(volume)
        magnitude = phase.GetNodeReference(sample.MAGNITUDE_ROLE)
        if (magnitude and is_new) or (self.form.node.GetNodeReference("phase") is None and _is_phase(phase)):
            self.form.refer("phase", phase)
            if magnitude := magnitude or phase.GetNodeReference(loading.OWN_MAGNITUDE):
                self.form.refer("magnitude", magnitude)
        self.form.refresh()

    def enter(self) -> None:
        super().enter()
        self.form.refresh()
        self.controls.open()

    def exit(self) -> None:
        super().exit()
        self._end_preview()

    def close(self) -> None:
        super().close()
        slicer.mrmlScene.RemoveObserver(self._closing)
        self._preview_timer.disconnect("timeout()", self._tick)
        self.form.follow(None)
        self.controls.close()

    def _end_preview(self, *_event: object) -> None:
        self.preview_button.checked = False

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
        self._preview_timer.stop()
        self.preview.stop()
        if wanted:
            with widgets.errors_shown():
                self.preview.start()
                self._preview_timer.start()
                self.controls.open()  # shows an installation, and can cancel it
        self.preview_button.checked = self._preview_status.visible = self._preview_timer.isActive()
        self._preview_status.text = self.preview.message

    def _tick(self) -> None:
        self.preview.poll()
        self._preview_status.text = self.preview.message

    def _filter(self) -> OneShot[Filtered]:
        self._end_preview()
        scan, maps = self.form.scan(), None
        if scan.phase.count > 1 and not PanelSettings.of(self.form.node).each_echo:
            maps = [name for name in scan.maps() if name not in ("background", "local")]
        return filter_scan(self.controls.worker, scan, maps)

    def _present(self, result: Filtered) -> str:
        self._end_preview()
        self.result = result
        if result.local is not None:
            _show(result.local)
        maps = {node: title for name, title in titles().items() if (node := getattr(result, name)) and name != "mask"}
        self._maps, self._switch.visible = list(maps), True
        self._map_box.clear()
        self._map_box.addItems([title[0].upper() + title[1:] for title in maps.values()])
        self._map_box.currentIndex = self._maps.index(result.swi or result.combined)
        self._show_map(self._map_box.currentIndex)
        return "\n".join(result.notes)

    def _show_map(self, index: int) -> None:
        if is_in_scene(self._maps[index]):
            _show(self._maps[index])


def _is_phase(node: Node) -> bool:
    try:
        Scan(node).encoding()
    except EXPECTED:
        return False
    return True


def _show(node: Node, *, fit: bool = False) -> None:
    show_volume(sequences.shown(node), fit=fit)
    if browser := sequences.browser_of(node):
        slicer.modules.sequences.showSequenceBrowser(browser)
