"""The module that Slicer loads. The work is done in MaxFlowSegLib."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

HERE = Path(__file__).resolve().parent
# In a checkout the shared packages lie beside this folder; in an installed extension they lie in it.
if (HERE.parent / "Libs" / "VoxelFlowSlicer").is_dir() and str(HERE.parent / "Libs") not in sys.path:
    sys.path.insert(0, str(HERE.parent / "Libs"))

from MaxFlowSegLib import sample
from MaxFlowSegLib.automatic import cord_sample
from MaxFlowSegLib.logic import MaxFlowSegLogic
from MaxFlowSegLib.ui.panel import MaxFlowPanel
from VoxelFlowSlicer.ui import selftest
from VoxelFlowSlicer.ui.module import ModuleWidget, register_sample
from VoxelFlowSlicer.ui.registration import register_effect

ICONS = HERE / "Resources" / "Icons"


class MaxFlowSeg(ScriptedLoadableModule):  # type: ignore[misc]
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Max-flow Segmentation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Segmentations", "Markups", "Sequences", "Tables", "Plots", "SampleData"]
        parent.contributors = ["VoxelFlow contributors"]
        parent.helpText = _(
            "Paint a few strokes in each structure and in the background, then press Initialize. "
            "Groups of segments and star shapes tell the solver how the structures are arranged. "
            "The same tool is in the Segment Editor as the Max-flow effect. "
            "The other tabs label a scan from atlases, segment the spinal cord, combine contrasts and compare results."
        )
        parent.acknowledgementText = _("The methods follow the theses of John Baxter and Antal Horváth.")

    def setup(self) -> None:
        """Slicer calls this once the dependencies have loaded, at start-up or when the module is added later."""
        register()


def register() -> None:
    register_effect(HERE / "MaxFlowSegEffect" / "SegmentEditorMaxFlowEffect.py")
    register_effect(HERE / "SpinalCordEffect" / "SegmentEditorSpinalCordEffect.py")
    register_sample(sample.NAME, sample.load, ICONS / "MaxFlowSeg.png")
    register_sample(cord_sample.NAME, cord_sample.load, ICONS / "SpinalCord.png")


class MaxFlowSegWidget(ModuleWidget):
    logic_class, panel_class = MaxFlowSegLogic, MaxFlowPanel


class MaxFlowSegTest(selftest.ModuleTest):
    def test_console(self) -> None:
        volume, segmentation = sample.load()
        MaxFlowSegLogic().segment(volume, segmentation)
        selftest.check_segments(volume, segmentation, sample.truth())

    def test_effect(self) -> None:
        register()
        selftest.check_effect("Max-flow", *sample.load(), sample.truth())

    def test_panel(self) -> None:
        volume, segmentation = sample.load()
        MaxFlowSegLogic().use_preset(segmentation, "tumour")
        with selftest.opened("MaxFlowSeg") as panel:
            panel.tabs.setCurrentWidget(panel.max_flow.widget)
            selftest.choose_nodes(panel.editor, volume, segmentation)
            selftest.preview_and_apply(panel.controls)
        selftest.check_segments(volume, segmentation, sample.truth())
        core, oedema, whole = (selftest.voxels(volume, segmentation, number) for number in (1, 2, 4))
        assert (whole == core | oedema).all(), "The group is not the union of its members"

    def test_spinal_cord(self) -> None:
        volume, segmentation = cord_sample.load()
        with selftest.opened("MaxFlowSeg") as panel:
            panel.tabs.setCurrentWidget(panel.cord.widget)
            selftest.choose_nodes(panel.editor, volume, segmentation)
            selftest.preview_and_apply(panel.cord.preview)
            selftest.check_segments(volume, segmentation, cord_sample.truth())
            areas = panel.cord.areas
            areas.run_button.click()
            selftest.wait(lambda: not areas.active)
            panel.tabs.setCurrentWidget(panel.max_flow.widget)
        assert areas.report is not None, f"There is no table: {areas.message}"
        assert areas.report.table.GetNumberOfRows() == cord_sample.SHAPE[0], "The table lacks slices"
