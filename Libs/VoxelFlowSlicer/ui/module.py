"""The bases of a module's widget and panel, and its entry in Sample Data."""

import abc
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.logic import Logic
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.views import shown_volume
from VoxelFlowSlicer.ui import manual, widgets
from VoxelFlowSlicer.ui.widgets import Widget

LOOK_MILLISECONDS = 250


class ModulePanel(abc.ABC):
    """A subclass builds its sections, then passes them to this constructor."""

    def __init__(self, *sections: Widget) -> None:
        self.widget, layout = widgets.column()
        sample = widgets.button(_("Load sample"), _("Add a generated scan to try this on."), self._load_and_look)
        help_button = widgets.button(_("Manual"), _("Read how to use this."), lambda: manual.show(self.manual_page))
        links = qt.QHBoxLayout()
        links.addStretch(1)
        for button in (sample, help_button):
            button.flat, button.maximumHeight = True, button.fontMetrics().height() + 4
            links.addWidget(button)
        layout.addLayout(links)
        for section in sections:
            layout.addWidget(section)
        self._seen: Node = None
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = LOOK_MILLISECONDS
        self._timer.connect("timeout()", self._look)
        scene = slicer.mrmlScene
        events = scene.EndCloseEvent, scene.EndImportEvent
        self._tags = [scene.AddObserver(event, lambda *_event: self._attach()) for event in events]
        self._attach()

    @property
    def entered(self) -> bool:
        return bool(self._timer.isActive())

    @property
    @abc.abstractmethod
    def manual_page(self) -> str: ...

    @abc.abstractmethod
    def attach(self) -> None:
        """Find the nodes that hold the settings: at first, and after a scene is closed or loaded."""

    @abc.abstractmethod
    def load_sample(self) -> object: ...

    @abc.abstractmethod
    def see(self, volume: Node, *, is_new: bool) -> None:
        """Take the volume on screen as the input, if it `is_new` there or there is no input yet."""

    def enter(self) -> None:
        self._timer.start()
        self._look_again = True
        self._look()

    def exit(self) -> None:
        self._timer.stop()

    def close(self) -> None:
        self.exit()
        self._timer.disconnect("timeout()", self._look)
        for tag in self._tags:
            slicer.mrmlScene.RemoveObserver(tag)

    def ignore_what_is_shown(self) -> None:
        """After showing a result."""
        self._seen = shown_volume()

    def _attach(self) -> None:
        self.ignore_what_is_shown()  # a scene's own choices stand
        self.attach()
        self._look_again = True

    def _load_and_look(self) -> None:
        self.load_sample()
        self._look()

    def _look(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        volume, seen, again = shown_volume(), self._seen, self._look_again
        self._seen, self._look_again = volume, False
        if volume is not None and (again or volume is not seen):
            with widgets.errors_shown():
                self.see(volume, is_new=volume is not seen)


class ModuleWidget(ScriptedLoadableModuleWidget):  # type: ignore[misc]
    logic_class: ClassVar[type[Logic]]
    panel_class: ClassVar[type[ModulePanel]]

    def setup(self) -> None:
        super().setup()
        if hasattr(self, "reloadCollapsibleButton"):  # dropping a checkout on Slicer turns developer mode on
            self.reloadCollapsibleButton.collapsed = True
        self.logic, self.panel = self.logic_class(), self.panel_class()
        self.layout.addWidget(self.panel.widget)
        self.layout.addStretch(1)
        if self.parent.isEntered:  # after Reload
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        if hasattr(self, "panel"):
            self.panel.close()


@functools.cache
def register_sample(name: str, load: Callable[[], object], thumbnail: Path) -> None:
    """List a generated sample in the Sample Data module. `load` shows it too."""
    import SampleData  # noqa: PLC0415 - exists once that module has loaded

    def download(_source: Any) -> None:
        load()

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="VoxelFlow",
        sampleName=name,
        uris="",
        fileNames=name,
        nodeNames=name,
        thumbnailFileName=str(thumbnail),
        customDownloader=download,
    )
    if listing := getattr(slicer.modules, "SampleDataWidget", None):  # it lists the samples only once
        if not hasattr(listing, "voxelflow_layout"):
            listing.voxelflow_layout = qt.QVBoxLayout()
            listing.layout.insertLayout(0, listing.voxelflow_layout)
        ours = {"VoxelFlow": slicer.modules.sampleDataSources["VoxelFlow"]}
        listing.setCategoriesFromSampleDataSources(listing.voxelflow_layout, ours, listing.logic)
