"""What all controls that drive the worker share: the timer, Cancel, progress, the status and the device."""

import abc
import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import qt
import slicer

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import POLL_MILLISECONDS
from VoxelFlowSlicer.scene.views import jump_slices
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.worker import install
from VoxelFlowSlicer.worker.client import Job, Worker


@dataclass(frozen=True)
class State:
    """`progress` is None at rest, and 0 while it is unknown. `places` are world points, by line of `text`."""

    progress: float | None = None
    text: str = ""
    places: Mapping[str, np.ndarray] = field(default_factory=dict)


class WorkerControls(abc.ABC):
    """`widget` holds the buttons, progress and status, and `device_line` goes last in a panel.

    The timer runs only while they are active or the worker is busy. `warm_up` is a task of the worker.
    """

    def __init__(self, worker: Worker, warm_up: str, cancel_tip: str) -> None:
        self.worker, self._warm_up, self.state = worker, warm_up, State()
        self.widget, layout = widgets.column()
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = POLL_MILLISECONDS
        self._timer.connect("timeout()", self._tick)
        self._cancel = self._button(_("Cancel"), cancel_tip, self._stop)
        self._buttons, self._progress, self._status = qt.QHBoxLayout(), widgets.progress_bar(), widgets.plain_label()
        self._status.textFormat = qt.Qt.RichText  # for links; all else is escaped
        self._status.alignment = qt.Qt.AlignTop
        self._status.connect("linkActivated(QString)", self._go_to)
        layout.setSpacing(2)
        layout.addLayout(self._buttons)
        layout.addWidget(self._progress)
        layout.addWidget(self._status)
        self._device = widgets.plain_label()
        self._gpu = self._button(
            _("Install GPU support"),
            _("An NVIDIA driver is present. Download what it takes to compute on the GPU: a few gigabytes."),
            self._install_gpu,
        )
        self.device_line, line = widgets.column()
        line.addWidget(self._device)
        line.addWidget(self._gpu)
        self._gpu.visible = False
        self._setup_job: Job | None = None
        self._closing = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self._scene_closes)

    @property
    @abc.abstractmethod
    def active(self) -> bool:
        """Whether there is something to cancel."""

    @abc.abstractmethod
    def _advance(self) -> None:
        """Poll the worker, and act on what has finished."""

    @abc.abstractmethod
    def _discard(self) -> None: ...

    @abc.abstractmethod
    def _forget(self) -> None:
        """Discard, and drop what earlier work has left."""

    @abc.abstractmethod
    def _show_own(self) -> State:
        """Update the subclass's buttons."""

    def open(self) -> None:
        """Call when the controls come into view."""
        with widgets.errors_shown():
            self.worker.warm(self._warm_up)
        self.refresh()

    def close(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._closing)
        self._timer.stop()
        self._timer.disconnect("timeout()", self._tick)
        self._forget()

    def refresh(self) -> None:
        worker, state = self.worker, self._show_own()
        if not (self.active or worker.busy):
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()
        self._cancel.enabled = self.active or worker.installation is not None
        self.state = replace(state, progress=0, text=worker.note) if worker.note else state
        widgets.show_progress(self._progress, self.state.progress)
        self._status.text = "<br>".join(map(self._line, self.state.text.splitlines()))
        self._device.text, self._device.toolTip = self._device_text(), html.escape(worker.device_reason)
        self._gpu.visible = install.has_nvidia_driver() and install.CPU.installed and not install.GPU.installed
        self._gpu.enabled = not worker.working  # installing restarts the process

    def _line(self, text: str) -> str:
        if text not in self.state.places:
            return html.escape(text, quote=False)
        link = f"<a href='{list(self.state.places).index(text)}'>{html.escape(_('Go there'))}</a>"
        return f"{html.escape(text, quote=False)} {link}"

    def _go_to(self, number: str) -> None:
        jump_slices(list(self.state.places.values())[int(number)])

    def _button(self, text: str, tip: str, action: Callable[[], object]) -> widgets.Widget:
        def act_and_show() -> None:
            try:
                action()
            finally:
                self.refresh()

        return widgets.button(text, tip, act_and_show)

    def _scene_closes(self, *_event: object) -> None:
        self._forget()
        self.refresh()

    def _stop(self) -> None:
        self._setup_job = None
        if self.worker.installation is not None:
            self.worker.stop()
        self._discard()

    def _install_gpu(self) -> None:
        self._setup_job = self.worker.install(install.GPU, self._warm_up)

    def _tick(self) -> None:
        self._advance()
        if self._setup_job is not None and self._setup_job.done:
            job, self._setup_job = self._setup_job, None
            with widgets.errors_shown():
                job.result()
        self.refresh()

    def _device_text(self) -> str:
        worker = self.worker
        if worker.device == "cuda":
            return _("Computing on the GPU.")
        if worker.device:
            unusable = _("Computing on the CPU, because {reason}.").format(reason=worker.device_reason)
            return unusable if install.GPU.installed else _("Computing on the CPU.")
        return "" if install.CPU.installed or worker.busy else _("The first run will ask to download the solver.")
