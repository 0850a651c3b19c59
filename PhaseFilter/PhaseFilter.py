"""The module that Slicer loads. The work is done in PhaseFilterLib."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

HERE = Path(__file__).resolve().parent
# In a checkout the shared packages lie beside this folder; in an installed extension they lie in it.
if (HERE.parent / "Libs" / "VoxelFlowSlicer").is_dir() and str(HERE.parent / "Libs") not in sys.path:
    sys.path.insert(0, str(HERE.parent / "Libs"))

from PhaseFilterLib import sample
from PhaseFilterLib.logic import PhaseFilterLogic
from PhaseFilterLib.panel import PhasePanel
from VoxelFlowSlicer.scene import loans
from VoxelFlowSlicer.ui import selftest
from VoxelFlowSlicer.ui.module import ModuleWidget, register_sample

LARGEST_ERROR = 0.4  # as a share of the veins' own frequency


class PhaseFilter(ScriptedLoadableModule):  # type: ignore[misc]
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Phase Filter")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Filtering")]
        parent.dependencies = ["Sequences", "SampleData"]
        parent.contributors = ["VoxelFlow contributors"]
        parent.helpText = _(
            "Turn raw MRI phase into a local phase map and a susceptibility-weighted image (SWI). Several echoes or "
            "coils are a sequence of volumes, which this module can load from 4-D NIfTI files or a file per echo."
        )
        parent.acknowledgementText = _("The method builds on John Baxter's thesis, chapter 2.")

    def setup(self) -> None:
        """Slicer calls this once the dependencies have loaded, at start-up or when the module is added later."""
        register()


def register() -> None:
    loans.give_back_in_loaded_scenes()
    register_sample(sample.NAME, sample.load, HERE / "Resources" / "Icons" / "PhaseFilter.png")


class PhaseFilterWidget(ModuleWidget):
    logic_class, panel_class = PhaseFilterLogic, PhasePanel


class PhaseFilterTest(selftest.ModuleTest):
    def test_console(self) -> None:
        _check(PhaseFilterLogic().filter(*sample.load()).frequency)

    def test_files(self) -> None:
        logic, path = PhaseFilterLogic(), Path(slicer.app.temporaryPath, "VoxelFlowSelfTest.seq.nrrd")
        phase, magnitude = sample.load()
        storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
        storage.SetFileName(str(path))
        try:
            assert storage.WriteData(phase), f"Cannot write {path}"
            _check(logic.filter(logic.load(path), magnitude).frequency)
        finally:
            path.unlink(missing_ok=True)

    def test_panel(self) -> None:
        panel = slicer.util.getModuleWidget("PhaseFilter").panel
        for role, node in zip(("phase", "magnitude"), sample.load(), strict=True):
            panel.form.refer(role, node)
        if slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            panel.preview_button.click()
            selftest.wait(lambda: not panel.preview.busy)
            assert panel.preview.node is not None, f"There is no preview: {panel.preview.message}"
        panel.apply_button.click()
        selftest.wait(lambda: not panel.controls.active)
        assert panel.result is not None, f"There is no result: {panel.controls.message}"
        _check(panel.result.frequency)


def _check(frequency: Any) -> None:
    error = (slicer.util.arrayFromVolume(frequency) - sample.veins())[sample.head()]
    share = np.linalg.norm(error) / np.linalg.norm(sample.veins())
    assert share < LARGEST_ERROR, f"The frequency is off by {share:.0%}"
