"""Working a desktop Slicer as a user does: by what is on screen, with the mouse and the keys."""

import os
import tempfile
import time
from pathlib import Path

import ctk
import numpy as np
import qt
import slicer
from PIL import Image

SCREEN = (1366, 768)
PATIENCE_SECONDS = int(os.environ.get("VOXELFLOW_PATIENCE", "180"))  # first uses compile
VIEWS = ("Red", "Green", "Yellow")


def window():
    return slicer.util.mainWindow()


def rest(seconds=0.4):
    deadline = time.monotonic() + seconds
    wait(lambda: time.monotonic() > deadline)


def wait(condition, what="", seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while True:
        slicer.app.processEvents()
        if condition():
            return
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.01)


def fresh_scene():
    slicer.util.selectModule("Data")
    slicer.mrmlScene.Clear(0)
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    window().showNormal()
    window().resize(SCREEN[0], SCREEN[1] - 20)  # less a title bar
    window().activateWindow()
    rest()


def open_module(name):
    slicer.util.selectModule(name)
    rest()


def panel():
    return window().findChild(qt.QWidget, "ModulePanel")


def shown(kind, root=None):
    return [widget for widget in (root or panel()).findChildren(kind) if widget.visible]


def button(text, root=None):
    found = [each for each in shown(qt.QAbstractButton, root) if each.text == text]
    assert found, f"There is no button {text!r}"
    return found[0]


def offers(text, root=None):
    return any(each.text == text and each.enabled for each in shown(qt.QAbstractButton, root))


def is_on_screen(widget):
    """Whole, without scrolling."""
    return widget.visibleRegion().boundingRect().size() == widget.size


def click(text, root=None):
    wait(lambda: offers(text, root), f"the button {text!r}")
    widget = button(text, root)
    if widget.focusPolicy & qt.Qt.ClickFocus:
        widget.setFocus(qt.Qt.MouseFocusReason)
    widget.click()
    rest(0.1)


def choose(text):
    box = next(each for each in shown(qt.QComboBox) if each.findText(text) >= 0)
    box.currentIndex = box.findText(text)
    box.activated(box.currentIndex)
    rest(0.1)


def turn_to(title):
    tabs = next(each for each in shown(qt.QTabWidget) if each.count > 2)
    tabs.currentIndex = [tabs.tabText(n) for n in range(tabs.count)].index(title)
    rest()


def press(key, modifiers=qt.Qt.NoModifier, text=""):
    for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
        slicer.app.sendEvent(slicer.app.focusWidget() or window(), qt.QKeyEvent(kind, key, modifiers, text))
    rest(0.2)


def editor():
    return next(each for each in shown(qt.QWidget) if each.className() == "qMRMLSegmentEditorWidget")


def view(name):
    return slicer.app.layoutManager().sliceWidget(name).sliceView()


def paint(segment, start, end):
    """Drag the brush across the Red view, between two world points."""
    widget, red = editor(), view("Red")
    widget.setCurrentSegmentID(widget.segmentationNode().GetSegmentation().GetSegmentIdBySegmentName(segment))
    widget.setActiveEffectByName("Paint")
    rest()
    path = [qt.QPointF(*pixel("Red", point)) for point in np.linspace(start, end, 8)]
    moves = [(qt.QEvent.MouseMove, place) for place in path]
    steps = [moves[0], (qt.QEvent.MouseButtonPress, path[0]), *moves, (qt.QEvent.MouseButtonRelease, path[-1])]
    for number, (kind, place) in enumerate(steps):
        changed = qt.Qt.NoButton if kind == qt.QEvent.MouseMove else qt.Qt.LeftButton
        held = qt.Qt.LeftButton if 0 < number < len(steps) - 1 else qt.Qt.NoButton
        slicer.app.sendEvent(red.VTKWidget(), qt.QMouseEvent(kind, place, changed, held, qt.Qt.NoModifier))
    slicer.app.sendEvent(red.VTKWidget(), qt.QEvent(qt.QEvent.Leave))


def pixel(name, point):
    to_world = slicer.util.arrayFromVTKMatrix(view(name).mrmlSliceNode().GetXYToRAS())
    x, y = np.linalg.solve(to_world, [*point, 1])[:2] / view(name).devicePixelRatioF()
    return float(x), float(view(name).height - 1 - y)


def picture(widget):
    """What was last drawn."""
    with tempfile.TemporaryDirectory() as folder:
        widget.grab().save(str(path := Path(folder, "picture.png")))
        with Image.open(path) as image:
            return np.array(image.convert("RGB").resize((widget.width, widget.height)), int)


def tint(name, point):
    """Red, green and blue around a world point, less their least. All are 0 on a gray scan."""
    x, y = map(round, pixel(name, point))
    colour = np.median(picture(view(name))[y - 2 : y + 3, x - 2 : x + 3], (0, 1))
    return colour - colour.min()


def is_red(name, point):
    red, green, blue = tint(name, point)
    return red > 20 + max(green, blue)


def is_yellow(name, point):
    red, green, blue = tint(name, point)
    return min(red, green) > 20 + blue


def is_gray(name, point):
    return tint(name, point).max() < 5


def text():
    return "\n".join(label.text for label in shown(qt.QLabel))


def background():
    return slicer.app.layoutManager().sliceWidget("Red").sliceLogic().GetBackgroundLayer().GetVolumeNode()


def load_sample(name):
    open_module("SampleData")
    click(name)
    rest()


ERRORS = []  # that Slicer has logged


def _note(level):
    if level in (ctk.ctkErrorLogLevel.Error, ctk.ctkErrorLogLevel.Critical, ctk.ctkErrorLogLevel.Fatal):
        log = slicer.app.errorLogModel()
        message = log.logEntryDescription(log.logEntryCount() - 1)
        # Slicer logs this by itself when it closes a scene that has several segmentations.
        if "updateAllSegmentsFromMRML" not in message or "preview" in message:
            ERRORS.append(message)


slicer.app.errorLogModel().connect("entryAdded(ctkErrorLogLevel::LogLevel)", _note)
