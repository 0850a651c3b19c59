"""The options and buttons that the panel and the effect both offer."""

import itertools
from typing import Any

from MaxFlowSegLib import uncertainty
from MaxFlowSegLib.settings import Settings
from MaxFlowSegLib.ui.marks import mark_background
from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.overlay import Overlay
from VoxelFlowSlicer.scene.segments import segment_ids, segment_of
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.controls import PreviewControls
from VoxelFlowSlicer.ui.form import SettingsForm


class OptionsForm(SettingsForm[Settings]):
    def __init__(self) -> None:
        super().__init__(Settings)
        tip = _("The segment that stands for everything else. Automatic takes one named Background, or else guesses.")
        self.add_menu(_("Background:"), tip, self._backgrounds, _choose_background)
        self.add_option("smoothness", _("Smoothness:"), slider_end=5)
        self.add_flag(
            "refine",
            _("Refine existing segments"),
            _("Treat the segments as outlines to snap to the image, not as strokes to grow."),
        )
        self._distance = self.add_option("distance", _("Move at most:"), slider_end=20)
        self.begin_more()
        self.add_option("margin", _("Margin:"), slider_end=100)
        self.add_option("edge_sensitivity", _("Edge sensitivity:"), slider_end=5)
        self.add_option("device", _("Device:"))
        self.add_flag(
            "fill_groups", _("Fill group segments on Apply"), _("Make each group's segment the union of its members.")
        )

    def show(self, settings: Settings) -> None:
        super().show(settings)
        self._distance.enabled = settings.refine

    def _backgrounds(self, settings: Settings) -> tuple[dict[Any, str], Any]:
        """By the option's value and a segment's ID."""
        plain = [each for each in segment_ids(self.node) if not settings.is_group(each)] if self.node else []
        choices = {
            ("auto", ""): _("Automatic"),
            **{("auto", each): segment_of(self.node, each).GetName() for each in plain},
            ("implicit", ""): _("Whatever is not painted"),
            ("none", ""): _("None: label everything"),
        }
        return choices, (settings.options.get("background", "auto"), settings.background)


def _choose_background(settings: Settings, choice: tuple[str, str]) -> None:
    settings.options["background"], settings.background = choice


def complete(controls: PreviewControls) -> None:
    """Add Max-flow's own buttons, and the mark on the background."""
    live, turns, overlay = controls.live, itertools.count(), Overlay(_("Uncertainty"), 0.6)

    def show_uncertainty(on: bool) -> None:
        live.accompany("uncertainty", lambda edit: uncertainty.show_over_slices(overlay, edit), overlay.remove, on=on)

    def mark() -> None:
        segmentation = controls.editor().segmentationNode()
        try:
            named = segmentation and Settings.of(segmentation).named_background(segmentation)
        except InputError:  # Initialize reports it
            named = None
        mark_background(controls.editor(), live.edit.background if live.edit else named)

    controls.add_action(
        _("Next uncertain slice"),
        _("Move the slice views to where another stroke would help most, then to the next such place."),
        lambda: live.when_current("slices", lambda edit: uncertainty.go_to_slices(edit, next(turns))),
    )
    tip = _("Lay the preview's uncertainty over the slices.")
    controls.add_extra(widgets.toggle(_("Show uncertainty"), tip, show_uncertainty))
    controls.on_refresh = mark
