"""The buttons and status lines of a live preview."""

from collections.abc import Callable

import qt
import slicer

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.live import LivePreview
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.status import WorkerControls

STATUS_MILLISECONDS = 10_000


class PreviewControls(WorkerControls):
    def __init__(self, live: LivePreview, editor_node: Callable[[], Node], save_state: Callable[[], object]) -> None:
        super().__init__(live.worker, live.kind.warm_up, _("Stop, and discard the preview."))
        self.live, self._editor_node = live, editor_node
        self._needing_preview: list[widgets.Widget] = []
        self.initialize_button = self._button(_("Initialize"), _("Preview the result."), self._start)
        automatic = widgets.check_box(_("Auto-update"), _("Follow every stroke and setting."), self._set_automatic)
        automatic.checked = live.auto_update
        self._opacity = widgets.slider(0, 1, lambda value: setattr(live.preview, "opacity", value))
        self._opacity.value = live.preview.opacity
        self._opacity.toolTip = _("Opacity of the preview.")
        in_3d = widgets.toggle(
            _("Show 3D"), _("Show the preview's surfaces."), lambda shown: setattr(live.preview, "in_3d", shown)
        )
        self.apply_button = self._button(
            _("Apply"), _("Write the preview to the segments."), lambda: live.apply(save_state)
        )
        self._needing_preview += [self.apply_button]
        self._extras = qt.QHBoxLayout()

        self._layout.addRow(_("Preview:"), widgets.row(automatic, self.initialize_button))
        self._layout.addRow(_("Display:"), widgets.row(self._opacity, in_3d))
        self._layout.addRow(self._extras)
        self._layout.addRow(widgets.row(self._cancel, self.apply_button))
        self._add_status_rows()

    @property
    def active(self) -> bool:
        return self.live.active

    def add_action(self, text: str, tip: str, action: Callable[[], object]) -> None:
        """A button that needs a preview."""
        self._needing_preview.append(self._button(text, tip, action))
        self._extras.addWidget(self._needing_preview[-1])

    def _start(self) -> None:
        self.live.initialize(self._editor_node())

    def _discard(self) -> None:
        self.live.cancel()

    def _set_automatic(self, automatic: bool) -> None:
        self.live.auto_update = automatic

    def _advance(self) -> None:
        said = self.live.message
        self.live.poll()
        if self.live.edit is None and self.live.message != said and not self.widget.visible:
            slicer.util.showStatusMessage(self.live.message, STATUS_MILLISECONDS)  # why the preview has gone

    def _show_own(self) -> tuple[float, str]:
        live = self.live
        self.initialize_button.text = _("Update") if live.active else _("Initialize")
        for button in self._needing_preview:
            button.enabled = live.active and (
                live.progress is not None or live.edit is not None or not live.auto_update
            )
        if live.progress is not None:
            return live.progress, live.message
        if live.edit is not None and not (live.auto_update or live.current):
            return 1, _("The preview is out of date. Press Update.")
        return live.edit is not None, live.message
