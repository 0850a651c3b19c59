"""The panel's inputs and settings."""

from collections.abc import Sequence

import slicer

from PhaseFilterLib.loading import OWN_MAGNITUDE
from PhaseFilterLib.sample import MAGNITUDE_ROLE
from PhaseFilterLib.scan import SEGMENTATION, Scan
from PhaseFilterLib.series import CLASSES
from PhaseFilterLib.settings import PanelSettings
from voxelflow.phase.encoding import TURN, UnknownEncodingError
from VoxelFlowSlicer.errors import EXPECTED, explained
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.sequences import SEQUENCE, shown, whole
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.form import SettingsForm

ROLES = ("phase", "magnitude", "imaginary", "mask")


class PhaseForm(SettingsForm[PanelSettings]):
    def __init__(self, load_buttons: Sequence[widgets.Widget]) -> None:
        super().__init__(PanelSettings)
        self._layout.addRow(_("Load files:"), widgets.row(*load_buttons))
        self._add_inputs()
        self._reading, self._suggested = self.add_label(), ""
        self._suggestion = widgets.button("", _("The range of the stored values."), self._take_suggestion)
        self._layout.addRow(self._suggestion)
        self.add_option("flip_sign", _("Flip the sign"))
        self.add_option("scale", _("Scale:"), zero=_("Automatic"))
        previews = {_("Local phase"): "combined", _("SWI"): "swi", _("Background phase"): "background"}
        self.add_choice("previewed", _("Preview shows:"), _("The background is that of the last echo."), previews)
        self.begin_more()
        self.add_option("method", _("Method:"))
        self.add_option("per_slice", _("Slice by slice"))
        self.add_option("bins", _("Bins:"))
        self.add_option("data_term", _("Data term:"))
        self.add_option("directional", _("Directional smoothness"))
        self.add_option("combine", _("Combine coils by:"))
        self.add_option("swi_power", _("SWI power:"))
        self.add_option("slab", _("Projection slab:"))
        self.add_flag(
            "each_echo",
            _("Keep the phases of each echo and coil"),
            _("Adds sequences of the background and local phase, which take most of the memory."),
        )
        self.add_option("device", _("Device:"))

    def scan(self) -> Scan:
        return Scan(*map(self.node.GetNodeReference, ROLES), **PanelSettings.of(self.node).keywords())

    def refer(self, role: str, *nodes: Node) -> None:
        """What was typed for one scan, or came with it, must not be applied to the next."""
        before = self.node and self.node.GetNodeReference(role)
        super().refer(role, *nodes)
        if role == "phase" and self.node and self.node.GetNodeReference(role) is not before:
            if before and self._magnitude() in map(whole(before).GetNodeReference, (OWN_MAGNITUDE, MAGNITUDE_ROLE)):
                super().refer("magnitude")
            with widgets.errors_shown(), self.editing() as settings:
                settings.encoding, settings.period, settings.echo_times = 0, "", ""

    def show(self, settings: PanelSettings) -> None:
        self._list_sequences_once()
        super().show(settings)
        self._suggested = ""
        self._encoding.enabled = not settings.period.strip()
        chosen = self.node and self.node.GetNodeReference("phase")
        try:
            self._reading.text = _("Read as: {what}").format(what=self.scan().description()) if chosen else ""
        except EXPECTED as error:
            self._reading.text = explained(error)
            self._suggested = f"{error.span:.6g}" if isinstance(error, UnknownEncodingError) and error.span else ""
        self._suggestion.text = _("Use a period of {period}").format(period=self._suggested)
        self._suggestion.visible = bool(self._suggested)

    def _take_suggestion(self) -> None:
        with self.editing() as settings:
            settings.period = self._suggested

    def _list_sequences_once(self) -> None:
        """Not again as the volume that shows them, unless that is what was chosen."""
        proxies = filter(None, map(shown, slicer.util.getNodesByClass(SEQUENCE)))
        chosen = [self.node.GetNodeReference(role) for role in ROLES] if self.node else []
        hidden = [proxy.GetID() for proxy in proxies if proxy not in chosen]
        for selector in self._selectors:
            with widgets.silenced(selector):
                selector.sortFilterProxyModel().hiddenNodeIDs = hidden

    def _magnitude(self) -> Node:
        chosen = self.node.GetNodeReference("magnitude")
        return chosen and whole(chosen)

    def _add_inputs(self) -> None:
        tip = _("The raw phase, or the real part. A volume that shows a sequence stands for all of it.")
        self._selectors = [
            self.add_node("phase", _("Phase:"), tip, CLASSES),
            self.add_node("magnitude", _("Magnitude:"), _("Optional, but the SWI needs it."), CLASSES),
            self.add_node("imaginary", _("Imaginary part:"), _("Optional. With it, Phase is the real part."), CLASSES),
        ]
        tip = _("Only non-zero voxels, or visible segments, are filtered.")
        mask = self.add_node("mask", _("Mask:"), tip, [*CLASSES, "vtkMRMLLabelMapVolumeNode", SEGMENTATION])
        mask.noneDisplay = _("From the magnitude")
        self._selectors.append(mask)
        tip = _("In milliseconds, one for each echo. With a single one, the volumes are coils.")
        self.add_text("echo_times", _("Echo times:"), tip, _("From the files, or such as 4.5, 9, 13.5"))
        encodings = {
            _("Recognise from the range"): 0,
            _("Radians"): TURN,
            _("Siemens, 0 to 4095"): 4096,
            _("Siemens, -4096 to 4094"): 8192,
            _("Milliradians"): 1000 * TURN,
            _("Degrees"): 360,
        }
        self._encoding = self.add_choice("encoding", _("Encoding:"), _("What the stored values mean."), encodings)
        tip = _("For any other encoding: how much the stored phase changes in one full turn.")
        self.add_text("period", _("Period:"), tip, _("From the encoding"))
