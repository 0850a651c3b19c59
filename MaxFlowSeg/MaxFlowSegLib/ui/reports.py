"""The controls of a tool whose result has a table."""

from collections.abc import Callable

from MaxFlowSegLib.automatic.report import Report
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.oneshot import OneShot
from VoxelFlowSlicer.scene.nodes import is_in_scene
from VoxelFlowSlicer.scene.tables import show_table
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.jobs import JobControls
from VoxelFlowSlicer.ui.status import State
from VoxelFlowSlicer.worker.client import Worker


def show_figures(report: Report) -> None:
    show_table(report.table, report.chart)


class ReportControls(JobControls):
    """`report` is the last result."""

    def __init__(self, worker: Worker, warm_up: str) -> None:
        super().__init__(worker, warm_up)
        self.report: Report | None = None
        self._save_button = self._button(_("Save CSV…"), _("Write the last table to a file."), self._save)
        self._save_button.enabled = self._cancel.enabled = False

    def add_report(
        self, text: str, tip: str, start: Callable[[], OneShot[Report]], show: Callable[[Report], object] = show_figures
    ) -> None:
        def present(report: Report) -> str:
            self.report = report
            show(report)
            return "\n".join(report.notes)

        self.run_button: widgets.Widget = self.add_job(text, tip, start, present)
        self._buttons.addWidget(self._save_button)

    def _save(self) -> None:
        report = self.report
        if report and (path := widgets.path_to_save(self.widget, "", "table.csv", "CSV (*.csv)")):
            report.save(path)

    def _show_own(self) -> State:
        if self.report is not None and not is_in_scene(self.report.table):
            self.report, self.message = None, ""
        self._save_button.enabled = self.report is not None
        return super()._show_own()
