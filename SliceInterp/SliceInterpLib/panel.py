"""The SliceInterp panel."""

import numpy as np

from SliceInterpLib import sample
from SliceInterpLib.interpolation import SCANS, WARM_UP, Interpolated, Stack, gap_text
from SliceInterpLib.settings import AXES, InterpolateSettings
from voxelflow.errors import InputError
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene import comparison
from VoxelFlowSlicer.scene.grid import Grid, Node
from VoxelFlowSlicer.scene.nodes import is_in_scene, singleton
from VoxelFlowSlicer.scene.segments import has_any_voxels
from VoxelFlowSlicer.scene.views import show_volume
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.editor import segmentation_of
from VoxelFlowSlicer.ui.form import SettingsForm
from VoxelFlowSlicer.ui.jobs import JobControls
from VoxelFlowSlicer.ui.module import ModulePanel
from VoxelFlowSlicer.worker.client import shared_worker

VOLUME_ROLE, SEGMENTATION_ROLE = "volume", "segmentation"


class SliceInputsForm(SettingsForm[InterpolateSettings]):
    def __init__(self) -> None:
        super().__init__(InterpolateSettings)
        self.add_node(VOLUME_ROLE, _("Volume:"), _("The scan with thick slices. It is not changed."), SCANS)
        self._slices = self.add_label()
        self.add_node(
            SEGMENTATION_ROLE,
            _("Segmentation:"),
            _("Optional. A copy is carried along to the new slices."),
            ["vtkMRMLSegmentationNode"],
        )
        self._target = self.add_option("target_spacing", _("Target spacing:"), zero=_("Same as the pixels"))
        self.add_option("method", _("Method:"))
        self.begin_more()
        self.add_choice("axis", _("Slice axis:"), _("The axis that crosses the slices."), {_("Coarsest"): None} | AXES)
        self.add_option("factor", _("Parts per gap:"), zero=_("From the target spacing"))
        self.add_option("grid", _("New positions:"))
        self.add_option("stiffness", _("Stiffness:"), slider_end=5)
        self.add_option("device", _("Device:"))

    def stack(self) -> Stack:
        settings = InterpolateSettings.of(self.node)
        if settings.all_options()["factor"]:  # the target spacing is greyed out
            settings.options["target_spacing"] = 0
        return Stack(self.node.GetNodeReference(VOLUME_ROLE), settings)

    def show(self, settings: InterpolateSettings) -> None:
        super().show(settings)
        self._target.enabled = not settings.all_options()["factor"]
        try:
            self._slices.text = _described(self.stack()) if self.node else ""
        except InputError:
            self._slices.text = ""


class SlicesPanel(ModulePanel):
    manual_page = "slicer-slices.md"

    def __init__(self) -> None:
        self.result: Interpolated | None = None
        self._inputs: tuple[Node, Node] = (None, None)
        self._compared: tuple[list[Node], list[Node]] = ([], [])
        self.form = SliceInputsForm()
        controls = self.controls = JobControls(shared_worker(), WARM_UP)
        controls.add_job(
            _("Check on this scan"),
            _("Leave acquired slices out, and measure how well each method restores them."),
            lambda: self.form.stack().check(controls.worker),
            str,
        )
        self.apply_button = controls.add_job(
            _("Apply"), _("Add a new volume with thinner slices."), self._interpolate, self._present
        )
        self.compare_button = widgets.toggle(
            _("Before and after"),
            _("Show the last input and its result side by side, across the slices."),
            self._compare,
        )
        controls.add_button(self.compare_button)
        hint = widgets.plain_label()
        hint.text = _("To fill the gaps between drawn slices, use the Segment Editor's Interpolate slices effect.")
        super().__init__(controls.widget, self.form.widget, self.form.more, hint, controls.device_line)

    def attach(self) -> None:
        self.form.follow(singleton("vtkMRMLScriptedModuleNode", "SliceInterp"))
        self.compare_button.checked = False
        if not self._comparable():
            self.result, self.compare_button.enabled = None, False

    def choose(self, volume: Node) -> None:
        self.form.refer(VOLUME_ROLE, volume)

    def load_sample(self) -> None:
        sample.load()

    def see(self, volume: Node, *, is_new: bool) -> None:
        is_wanted = is_new or self.form.node.GetNodeReference(VOLUME_ROLE) is None
        if is_wanted and volume.GetClassName() in SCANS and volume not in self._compared[0]:
            self.choose(volume)
            own = segmentation_of(volume, None)
            self.form.refer(SEGMENTATION_ROLE, own if own and has_any_voxels(own) else None)

    def enter(self) -> None:
        self.attach()
        super().enter()
        self.controls.open()

    def exit(self) -> None:
        super().exit()
        self.compare_button.checked = False

    def close(self) -> None:
        super().close()
        self.form.follow(None)
        self.controls.close()

    def _interpolate(self) -> OneShot[Interpolated]:
        stack, segmentation = self.form.stack(), self.form.node.GetNodeReference(SEGMENTATION_ROLE)
        self._inputs = stack.volume, segmentation
        return stack.interpolate(self.controls.worker, segmentation)

    def _present(self, result: Interpolated) -> str:
        self.compare_button.checked = False
        (volume, segmentation), self.result = self._inputs, result
        self._compared = [volume, result.volume], [segmentation, result.segmentation]
        self.compare_button.enabled = True
        show_volume(result.volume)
        if segmentation is not None:
            segmentation.SetDisplayVisibility(False)  # it would cover its copy
        return "\n".join(result.notes)

    def _comparable(self) -> bool:
        return self.result is not None and all(map(is_in_scene, self._compared[0]))

    def _compare(self, shown: bool) -> None:
        if not shown:
            comparison.end()
        elif self.result is not None and self._comparable():
            comparison.show(*self._compared, _orientation_across(Grid(self.result.volume), self.result.axis))
        else:
            self.attach()
            widgets.show_error(_("The last input or its result was deleted. Press Apply again."))


def _described(stack: Stack) -> str:
    spacing = list(stack.grid.spacing)
    gap = spacing.pop(stack.axis)
    return _("{count} slices along {axis}, {gap} mm apart; pixels of {width:.3g} by {height:.3g} mm").format(
        count=stack.grid.shape[stack.axis],
        axis="KJI"[stack.axis],
        gap=gap_text(np.array([0, gap]) if stack.positions is None else stack.positions),
        width=spacing[1],
        height=spacing[0],
    )


def _orientation_across(grid: Grid, axis: int) -> str:
    """An anatomical plane that cuts through the slices, so that the new ones show."""
    direction = grid.to_world(np.eye(3)[axis]) - grid.to_world(np.zeros(3))
    return "Axial" if abs(direction).argmax() == 1 else "Coronal"
