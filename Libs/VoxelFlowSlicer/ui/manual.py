"""The manual, which comes with the extension and so needs no network."""

import functools
from pathlib import Path

import qt
import slicer

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.ui.widgets import Widget

SIZE = (1240, 640)  # as wide as the screenshots


def folder() -> Path:
    """Beside the shared packages in an installed extension, and one level up in a checkout."""
    installed, checkout = (parent / "docs" for parent in Path(__file__).parents[2:4])
    return installed if installed.is_dir() else checkout


def show(page: str) -> None:
    window = _window()
    window.setSource(qt.QUrl.fromLocalFile(str(folder() / page)))
    window.show()
    window.activateWindow()


@functools.cache
def _window() -> Widget:
    browser = qt.QTextBrowser(slicer.util.mainWindow())
    browser.setWindowFlags(qt.Qt.Window)
    browser.windowTitle = _("VoxelFlow manual")
    browser.resize(*SIZE)
    return browser
