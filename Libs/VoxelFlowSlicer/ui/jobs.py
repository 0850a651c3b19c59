"""The buttons and status lines of one-shot jobs."""

from collections.abc import Callable
from typing import Any

from VoxelFlowSlicer.errors import EXPECTED, DeclinedError, explained
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot, Result
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.status import State, WorkerControls
from VoxelFlowSlicer.worker.client import Worker


class JobControls(WorkerControls):
    """One job runs at a time. It goes on when the controls are hidden."""

    def __init__(self, worker: Worker, warm_up: str) -> None:
        super().__init__(worker, warm_up, _("Stop. Nothing is changed."))
        self.message = ""
        self._running: tuple[OneShot, Callable[[Any], str]] | None = None
        self._starters: list[widgets.Widget] = []
        self._buttons.addWidget(self._cancel)

    @property
    def active(self) -> bool:
        return self._running is not None

    def add_job(
        self, text: str, tip: str, start: Callable[[], OneShot[Result] | None], present: Callable[[Result], str]
    ) -> widgets.Widget:
        """A `job_button` beside Cancel."""
        self.add_button(button := self.job_button(text, tip, start, present))
        return button

    def add_button(self, button: widgets.Widget) -> None:
        self._buttons.addWidget(button)

    def job_button(
        self, text: str, tip: str, start: Callable[[], OneShot[Result] | None], present: Callable[[Result], str]
    ) -> widgets.Widget:
        """Calls `start`, which may decline. `present` shows the result, and returns the text of the status line."""

        def begin() -> None:
            try:
                if (shot := start()) is not None:
                    self._running, self.message = (shot, present), ""
            except DeclinedError as error:
                self.message = str(error)

        self._starters.append(self._button(text, tip, begin))
        return self._starters[-1]

    def _advance(self) -> None:
        self.worker.poll()
        if self._running is not None and self._running[0].job.done:
            (shot, present), self._running = self._running, None
            try:
                self.message = present(shot.result())
            except EXPECTED as error:
                self.message = explained(error)
                widgets.show_error(self.message)

    def _discard(self) -> None:
        if self._running is not None:
            self.worker.cancel(self._running[0].job)
        self._running = None

    def _forget(self) -> None:
        self._discard()
        self.message = ""

    def _show_own(self) -> State:
        for button in self._starters:
            button.enabled = not self.active
        return State(self._running[0].job.progress, _("Computing…")) if self._running else State(None, self.message)
