"""What the modules' self-tests share. They need a desktop Slicer: they press the real buttons."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.grid import Node
from VoxelFlowSlicer.scene.segments import segment_ids
from VoxelFlowSlicer.ui.editor import EmbeddedEditor

LEAST_DICE = 0.9
PATIENCE_SECONDS = 900  # the first run installs and compiles


class ModuleTest(ScriptedLoadableModuleTest):  # type: ignore[misc]
    """Each test closes the scene. The first may install the worker's packages."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def runTest(self) -> None:
        for name in vars(type(self)):
            if name.startswith("test_"):
                self.setUp()
                getattr(self, name)()
        self.delayDisplay(_("Passed"))


def wait(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "Timed out"
        slicer.app.processEvents()
        time.sleep(0.005)


@contextlib.contextmanager
def opened(name: str) -> Iterator[Any]:
    """A module's panel, which works only while it is entered."""
    panel = slicer.util.getModuleWidget(name).panel
    was_entered = panel.entered
    panel.enter()
    try:
        yield panel
    finally:
        if not was_entered:
            panel.exit()


def choose_nodes(editor: EmbeddedEditor, volume: Node, segmentation: Node) -> None:
    editor.attach()
    editor.choose(volume, segmentation)


def preview_and_apply(controls: Any) -> None:
    live = controls.live
    controls.initialize_button.click()
    wait(lambda: live.current or not live.active)
    assert live.current, f"There is no preview: {live.message}"
    wait(lambda: controls.apply_button.enabled)
    controls.apply_button.click()
    wait(lambda: not live.active)


def check_effect(name: str, volume: Node, segmentation: Node, truth: np.ndarray) -> None:
    """Apply the effect, compare the first two segments with `truth`, and undo."""
    editor, before = EmbeddedEditor("VoxelFlowTest", [name]), voxels(volume, segmentation, 1)
    try:
        choose_nodes(editor, volume, segmentation)
        editor.widget.setActiveEffectByName(name)
        preview_and_apply(editor.widget.activeEffect().self().controls)
        check_segments(volume, segmentation, truth)
        editor.widget.undo()
        assert (voxels(volume, segmentation, 1) == before).all(), "Undo did not restore the segments"
    finally:
        editor.close()
        editor.widget.deleteLater()  # left to the garbage collector, it would be destroyed after Qt
        slicer.app.sendPostedEvents(None, qt.QEvent.DeferredDelete)


def voxels(volume: Node, segmentation: Node, number: int) -> np.ndarray:
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment_ids(segmentation)[number - 1], volume) > 0


def check_segments(volume: Node, segmentation: Node, truth: np.ndarray) -> None:
    for number in (1, 2):
        found, expected = voxels(volume, segmentation, number), truth == number
        dice = 2 * (found & expected).sum() / (found.sum() + expected.sum())
        assert dice > LEAST_DICE, f"Segment {number} has a Dice of {dice:.2f}"
