"""The bases of a module's panel and widget, and its entry in Sample Data."""

import abc
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from VoxelFlowSlicer.logic import Logic
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.ui.widgets import Widget


class ModulePanel(abc.ABC):
    """A subclass builds its sections, then passes them to this constructor."""

    def __init__(self, *sections: Widget) -> None:
        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        for section in sections:
            layout.addWidget(section)
        scene = slicer.mrmlScene
        events = scene.EndCloseEvent, scene.EndImportEvent
        self._tags = [scene.AddObserver(event, lambda *_event: self.attach()) for event in events]
        self.attach()

    @abc.abstractmethod
    def attach(self) -> None:
        """Find the nodes that hold the settings: at first, and after a scene is closed or loaded."""

    @abc.abstractmethod
    def enter(self) -> None: ...

    @abc.abstractmethod
    def exit(self) -> None: ...

    def close(self) -> None:
        for tag in self._tags:
            slicer.mrmlScene.RemoveObserver(tag)


class ModuleWidget(ScriptedLoadableModuleWidget):  # type: ignore[misc]
    """`register` is the function that the module also connects to the application's startupCompleted."""

    logic_class: ClassVar[type[Logic]]
    panel_class: ClassVar[type[ModulePanel]]
    register: ClassVar[Callable[[], None]]

    def setup(self) -> None:
        super().setup()
        type(self).register()  # a module added while Slicer runs has missed the signal
        self.logic, self.panel = self.logic_class(), self.panel_class()
        self.layout.addWidget(self.panel.widget)
        self.layout.addStretch(1)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        if hasattr(self, "panel"):
            self.panel.close()


@functools.cache
def register_sample(name: str, load: Callable[[], tuple[Node, ...]], thumbnail: Path) -> None:
    """List a generated sample in the Sample Data module. `load` returns the volume to show, then any other nodes."""
    from SampleData import SampleDataLogic  # noqa: PLC0415 - exists once that module has loaded

    def show(_source: Any) -> None:
        slicer.util.setSliceViewerLayers(background=load()[0], fit=True)

    SampleDataLogic.registerCustomSampleDataSource(
        category="VoxelFlow",
        sampleName=name,
        uris="",
        fileNames=name,
        nodeNames=name,
        thumbnailFileName=str(thumbnail),
        customDownloader=show,
    )
