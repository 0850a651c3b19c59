"""What all controls that drive the worker share: the timer, Cancel, progress, the status and the device."""

import abc
from collections.abc import Callable

import qt

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import POLL_MILLISECONDS
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.worker import install
from VoxelFlowSlicer.worker.client import Job, Worker


class WorkerControls(abc.ABC):
    """Its timer runs only while it is active or the worker is busy. `warm_up` is a task of the worker."""

    def __init__(self, worker: Worker, warm_up: str, cancel_tip: str) -> None:
        self.worker, self._warm_up = worker, warm_up
        self.widget, self._layout = widgets.form()
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = POLL_MILLISECONDS
        self._timer.connect("timeout()", self._tick)
        self._cancel = self._button(_("Cancel"), cancel_tip, self._stop)
        self._progress, self._status, self._device = qt.QProgressBar(), widgets.plain_label(), widgets.plain_label()
        self._gpu = self._button(
            _("Install GPU support"),
            _("An NVIDIA driver is present. Download CuPy and the CUDA libraries, which take a few gigabytes."),
            self._install_gpu,
        )
        self.device_line, line = widgets.form()
        line.addRow(widgets.row(self._device, self._gpu))
        self._setup_job: Job | None = None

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
    def _show_own(self) -> tuple[float, str]:
        """Update the subclass's buttons. Returns the progress and the status."""

    def open(self) -> None:
        """Call when the controls come into view."""
        with widgets.errors_shown():
            self.worker.warm(self._warm_up)
        self._show()

    def close(self) -> None:
        self._timer.stop()
        self._timer.disconnect("timeout()", self._tick)
        self._discard()

    def _add_status_rows(self) -> None:
        for item in (self._progress, self._status, self.device_line):
            self._layout.addRow(item)
        self._gpu.visible = self._progress.visible = self._status.visible = False

    def _button(self, text: str, tip: str, action: Callable[[], object]) -> widgets.Widget:
        def act_and_show() -> None:
            action()
            self._show()

        return widgets.button(text, tip, act_and_show)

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
        self._show()

    def _show(self) -> None:
        worker, (fraction, status) = self.worker, self._show_own()
        if not (self.active or worker.busy):
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()
        self._cancel.enabled = self.active or worker.installation is not None
        # It keeps its place during a preview, so that the buttons do not jump at every stroke.
        self._progress.visible = self.active or worker.busy
        self._progress.maximum = 0 if worker.note or (worker.busy and not self.active) else 100
        self._progress.value = int(100 * fraction)
        self._status.text = worker.note or status
        self._status.visible = bool(self._status.text)
        self._device.text = self._device_text()
        self._gpu.visible = install.has_nvidia_driver() and install.CPU.installed and not install.GPU.installed
        self._gpu.enabled = not worker.working  # installing restarts the process

    def _device_text(self) -> str:
        worker = self.worker
        if worker.device:
            device = _("GPU") if worker.device == "cuda" else _("CPU")
            return _("Device: {device}, because {reason}.").format(device=device, reason=worker.device_reason)
        if install.CPU.installed or worker.busy:
            return ""
        return _("The first run will offer to install the solver's packages.")
