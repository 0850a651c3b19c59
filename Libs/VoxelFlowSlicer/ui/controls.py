"""The buttons and status lines of a live preview."""

from collections.abc import Callable

import qt

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.bar import KEYS, shared_bar
from VoxelFlowSlicer.ui.status import State, WorkerControls


class PreviewControls(WorkerControls):
    """`widget` goes first in a panel, and `display` beneath. `editor` gives the Segment Editor widget."""

    def __init__(self, live: LivePreview, editor: Callable[[], widgets.Widget]) -> None:
        super().__init__(live.worker, live.kind.warm_up, _keyed(_("Stop, and discard the preview."), "cancel"))
        self.live, self.editor = live, editor
        self.editor_node: Callable[[], Node] = lambda: editor().mrmlSegmentEditorNode()
        self.on_refresh: Callable[[], object] = lambda: None
        self._needing_preview: list[widgets.Widget] = []
        self.initialize_button = self._button(
            _("Initialize"), _keyed(_("Preview the result."), "initialize"), self._start
        )
        self.apply_button = self._button(
            _("Apply"), _keyed(_("Write the preview to the segments."), "apply"), lambda: live.apply(self._save_state)
        )
        reopen = self._button(
            _("Back to strokes"),
            _("Take the applied result out again, and go on from your strokes and whatever you have painted since."),
            self._reopen,
        )
        self.buttons = {
            "reopen": reopen,
            "initialize": self.initialize_button,
            "cancel": self._cancel,
            "apply": self.apply_button,
        }
        self._needing_preview += [self.apply_button]
        for button in self.buttons.values():
            self._buttons.addWidget(button)
        reopen.visible = False

        automatic = widgets.check_box(_("Auto-update"), _("Follow every stroke and setting."), self._set_automatic)
        automatic.checked = live.auto_update
        balance = qt.QSlider(qt.Qt.Horizontal)
        balance.maximum, balance.value = 100, 50
        balance.toolTip = _("Fade the result, to the left, or your own segments, to the right.")
        balance.connect("valueChanged(int)", lambda value: self._restyle("balance", value / 100))
        in_3d = widgets.toggle(_("Show 3D"), _("Show the preview's surfaces."), lambda on: self._restyle("in_3d", on))
        self.display, layout = widgets.column()
        layout.addLayout(widgets.row(qt.QLabel(_("Inputs")), balance, qt.QLabel(_("Result")), automatic, in_3d))
        self._extras = qt.QHBoxLayout()
        layout.addLayout(self._extras)
        widgets.leave_keyboard_alone(self.display)

    @property
    def active(self) -> bool:
        return self.live.active

    @property
    def in_reach(self) -> bool:
        """Whether the user is at work in the editor that these controls belong to."""
        return bool(self.editor().visible)

    def add_action(self, text: str, tip: str, action: Callable[[], object]) -> None:
        """A button that needs a preview."""
        self._needing_preview.append(self._button(text, tip, action))
        self.add_extra(self._needing_preview[-1])

    def add_extra(self, widget: widgets.Widget) -> None:
        self._extras.addWidget(widget)

    def open(self) -> None:
        shared_bar().take(self)
        if self.live.could_take_over(self.editor().mrmlSegmentEditorNode()):
            self._start()
        super().open()

    def pause(self) -> None:
        self.live.pause()
        shared_bar().release(self)
        self.refresh()

    def close(self) -> None:
        shared_bar().release(self)
        super().close()

    def refresh(self) -> None:
        super().refresh()
        self.on_refresh()
        if shared_bar().controls is self:
            shared_bar().show()

    def _save_state(self) -> None:
        self.editor().saveStateForUndo()

    def _start(self) -> None:
        self.live.initialize(self.editor_node())
        shared_bar().take(self)

    def _reopen(self) -> None:
        self.live.reopen(self._save_state)
        self._start()

    def _discard(self) -> None:
        self.live.cancel()

    def _forget(self) -> None:
        self.live.forget()

    def _set_automatic(self, automatic: bool) -> None:
        self.live.auto_update = automatic

    def _restyle(self, name: str, value: float) -> None:
        setattr(self.live.preview, name, value)
        self.live.preview.restyle()

    def _advance(self) -> None:
        self.live.poll()

    def _show_own(self) -> State:
        live = self.live
        self.initialize_button.text = _("Update") if live.active else _("Initialize")
        can_reopen = live.can_reopen(self.editor().mrmlSegmentEditorNode())
        self.buttons["reopen"].visible = self.buttons["reopen"].enabled = can_reopen
        usable = live.active and (live.progress is not None or live.edit is not None or not live.auto_update)
        for button in self._needing_preview:
            button.enabled = usable
        if live.progress is None and live.edit is not None and not (live.auto_update or live.current):
            return State(None, _("The preview is out of date. Press Update."))
        at_rest = _("Applied. Undo takes it back.") if can_reopen else live.kind.advice()
        idle = at_rest if live.progress is None else _("Computing…")
        return State(live.progress, live.message or idle, live.edit.places if live.edit else {})


def _keyed(tip: str, name: str) -> str:
    return f"{tip} ({qt.QKeySequence(KEYS[name][0]).toString(qt.QKeySequence.NativeText)})"
