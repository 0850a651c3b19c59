"""A preview's buttons, progress and status in Slicer's status bar, so that they stay in reach while painting."""

import functools
import html
from typing import TYPE_CHECKING

import qt
import slicer

from VoxelFlowSlicer.ui import widgets

if TYPE_CHECKING:
    from VoxelFlowSlicer.ui.controls import PreviewControls

# Slicer, its Segment Editor and its views use none of these.
KEYS = {"initialize": ("Ctrl+I",), "cancel": ("Shift+Esc",), "apply": ("Ctrl+Return", "Ctrl+Enter")}
WATCH_MILLISECONDS = 200


class Bar:
    """It mirrors the controls that were used last, and owns their shortcuts."""

    def __init__(self, window: widgets.Widget) -> None:
        self.controls: PreviewControls | None = None
        self.widget, self._status, self._progress = qt.QWidget(), widgets.plain_label(), widgets.progress_bar()
        self.widget.objectName = "VoxelFlowBar"
        self._status.wordWrap = False
        self.buttons = {name: widgets.button("", "", self._pressing(name)) for name in ("reopen", *KEYS)}
        layout = qt.QHBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        for each in (*self.buttons.values(), self._progress):
            layout.addWidget(each)
        layout.addWidget(self._status, 1)
        window.statusBar().addWidget(self.widget, 1)
        self.widget.visible = False
        self._shortcuts = []
        for name, keys in KEYS.items():
            for key in keys:
                self._shortcuts.append(qt.QShortcut(qt.QKeySequence(key), window))
                self._shortcuts[-1].connect("activated()", self._pressing(name))
        # Nothing tells an effect that its editor has come into view while another effect is active.
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = WATCH_MILLISECONDS
        self._timer.connect("timeout()", self._watch)
        self._timer.start()

    def take(self, controls: "PreviewControls") -> None:
        """A running preview keeps the bar until another one runs."""
        if controls.active or self.controls is None or not self.controls.active:
            self.controls = controls
            self.show()

    def release(self, controls: "PreviewControls") -> None:
        if self.controls is controls:
            self.controls = None
            self.show()

    def show(self) -> None:
        controls = self.controls
        in_use = controls is not None and (controls.active or controls.in_reach)
        for shortcut in self._shortcuts:
            shortcut.enabled = in_use
        self.widget.visible = in_use
        if controls is None or not in_use:
            return
        for name, button in self.buttons.items():
            original = controls.buttons[name]
            button.text, button.toolTip, button.enabled = original.text, original.toolTip, original.enabled
            button.visible = not original.isHidden()
        widgets.show_progress(self._progress, controls.state.progress)
        self._status.text = f"{controls.live.kind.title()}: {' '.join(controls.state.text.split())}"
        self._status.toolTip = f"<p style='white-space: pre-wrap'>{html.escape(controls.state.text)}</p>"

    def _watch(self) -> None:
        if self.controls is not None and self.controls.in_reach:
            self.controls.refresh()
        self.show()

    def _pressing(self, name: str) -> widgets.Action:
        def press() -> None:
            if self.controls is not None:
                self.controls.buttons[name].click()

        return press


@functools.cache
def shared_bar() -> Bar:
    """Without a main window it is never seen."""
    return Bar(slicer.util.mainWindow() or _no_window())


@functools.cache
def _no_window() -> widgets.Widget:
    return qt.QMainWindow()
