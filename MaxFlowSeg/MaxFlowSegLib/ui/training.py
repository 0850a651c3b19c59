"""The panel's controls for training a model of the spinal cord."""

from pathlib import Path

from MaxFlowSegLib.automatic import cord_measures
from MaxFlowSegLib.automatic.cord import Cord
from MaxFlowSegLib.automatic.settings import GRAY_NAME, WHITE_NAME, TrainingSettings
from MaxFlowSegLib.ui.cases import CasesForm
from MaxFlowSegLib.ui.cord import MODEL_FILES
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.jobs import JobControls
from VoxelFlowSlicer.worker.client import shared_worker


class Training:
    def __init__(self) -> None:
        form = self.form = CasesForm(TrainingSettings, "training")
        form.add_cases(_("Segmented cords:"), _("Only slices that hold both tissues are used, at least five in all."))
        tip = _("The name of this tissue's segment in all of them.")
        form.add_text("white", _("White matter:"), tip, WHITE_NAME)
        form.add_text("gray", _("Gray matter:"), tip, GRAY_NAME)
        form.add_text("credit", _("Credit:"), _("Whose data this is. It is stored in the model."), "")
        form.add_option("components", _("Components:"))
        self.controls = JobControls(shared_worker(), Cord.warm_up)
        self._path = Path("cord-model.npz")
        self.controls.add_job(_("Train…"), _("Choose the model's file, and train."), self._start, self._told)
        self.widget, layout = widgets.section(_("Train a model"), collapsed=True)
        layout.addRow(self.controls.widget)
        layout.addRow(form.widget)

    def _start(self) -> OneShot[int] | None:
        if not (path := widgets.path_to_save(self.widget, "", str(self._path), MODEL_FILES)):
            return None
        self._path, settings = path, TrainingSettings.of(self.form.node)
        return cord_measures.train(self.controls.worker, self.form.cases(), path, settings)

    def _told(self, slices: int) -> str:
        text = _("Trained on {count} slices. To use it, choose {file} as the Model above.")
        return text.format(count=slices, file=self._path.name)
