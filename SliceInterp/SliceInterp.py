"""The module that Slicer loads. The work is done in SliceInterpLib."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

HERE = Path(__file__).resolve().parent
# In a checkout the shared packages lie beside this folder; in an installed extension they lie in it.
if (HERE.parent / "Libs" / "VoxelFlowSlicer").is_dir() and str(HERE.parent / "Libs") not in sys.path:
    sys.path.insert(0, str(HERE.parent / "Libs"))

from SliceInterpLib import sample
from SliceInterpLib.logic import SliceInterpLogic
from SliceInterpLib.panel import SlicesPanel
from VoxelFlowSlicer.scene import comparison
from VoxelFlowSlicer.ui import selftest
from VoxelFlowSlicer.ui.module import ModuleWidget, register_sample
from VoxelFlowSlicer.ui.registration import register_effect


class SliceInterp(ScriptedLoadableModule):  # type: ignore[misc]
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Slice Interpolation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Filtering")]
        parent.dependencies = ["Segmentations", "SampleData"]
        parent.contributors = ["VoxelFlow contributors"]
        parent.helpText = _(
            "Turn thick slices into thin ones by following structures from slice to slice. A segmentation can be "
            "carried along. The new slices are estimates. To fill the gaps between slices that you have drawn, "
            "use the Segment Editor's Interpolate slices effect."
        )
        parent.acknowledgementText = _("The method follows Antal Horváth's thesis, chapter 4.")

    def setup(self) -> None:
        """Slicer calls this once the dependencies have loaded, at start-up or when the module is added later."""
        register()


def register() -> None:
    register_effect(HERE / "SliceInterpEffect" / "SegmentEditorInterpolateSlicesEffect.py")
    register_sample(sample.NAME, sample.load, HERE / "Resources" / "Icons" / "SliceInterp.png")
    comparison.end_with_the_scene()


class SliceInterpWidget(ModuleWidget):
    logic_class, panel_class = SliceInterpLogic, SlicesPanel


class SliceInterpTest(selftest.ModuleTest):
    def test_console(self) -> None:
        logic, (volume, segmentation) = SliceInterpLogic(), sample.load()
        logic.fill(volume, segmentation)
        result = logic.interpolate(volume, segmentation)
        selftest.check_segments(result.volume, result.segmentation, sample.truth(sample.THIN))

    def test_effect(self) -> None:
        register()
        volume, segmentation = sample.load()
        SliceInterpLogic().configure(segmentation, all_visible=True)
        selftest.check_effect("Interpolate slices", volume, segmentation, sample.truth())

    def test_panel(self) -> None:
        panel, volume = slicer.util.getModuleWidget("SliceInterp").panel, sample.load()[0]
        panel.choose(volume)
        panel.apply_button.click()
        selftest.wait(lambda: not panel.controls.active)
        assert panel.result is not None, f"There is no result: {panel.controls.message}"
        thick, thin = map(slicer.util.arrayFromVolume, (volume, panel.result.volume))
        assert (thin[panel.result.acquired] == thick).all(), "The acquired slices have changed"
        panel.compare_button.click()
        layers = slicer.mrmlScene.GetSingletonNode("Yellow", "vtkMRMLSliceCompositeNode")
        assert layers.GetBackgroundVolumeID() == panel.result.volume.GetID(), "The right view lacks the result"
        panel.compare_button.click()
