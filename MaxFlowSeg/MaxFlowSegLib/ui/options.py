"""The options that the panel and the effect both offer."""

from MaxFlowSegLib import uncertainty
from MaxFlowSegLib.settings import Settings
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.form import SettingsForm


class OptionsForm(SettingsForm[Settings]):
    def __init__(self) -> None:
        super().__init__(Settings)
        self.add_option("smoothness", _("Smoothness:"), slider_end=5)
        self.add_flag(
            "refine",
            _("Refine existing segments"),
            _("Treat the segments as outlines to snap to the image, not as strokes to grow."),
        )
        self._distance = self.add_option("distance", _("Move at most:"), slider_end=20)
        self.begin_more()
        self.add_option("background", _("Background:"))
        self.add_option("margin", _("Margin:"), slider_end=100)
        self.add_option("edge_sensitivity", _("Edge sensitivity:"), slider_end=5)
        self.add_option("device", _("Device:"))
        self.add_flag(
            "fill_groups", _("Fill group segments on Apply"), _("Make each group's segment the union of its members.")
        )

    def show(self, settings: Settings) -> None:
        super().show(settings)
        self._distance.enabled = settings.refine


def add_slice_button(controls: PreviewControls) -> None:
    controls.add_action(
        _("Go to most uncertain slice"),
        _("Move the slice views to where another stroke would help most."),
        lambda: controls.live.when_current("slices", uncertainty.go_to_slices),
    )
