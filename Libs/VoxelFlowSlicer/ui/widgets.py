"""Small widgets, and one way to show an error. Text is never taken for HTML, since it may hold users' names."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ctk
import qt
import slicer

from VoxelFlowSlicer.errors import EXPECTED, explained

Widget = Any


def show_error(message: str) -> None:
    slicer.util.errorDisplay(message, "VoxelFlow", textFormat=qt.Qt.PlainText)


@contextlib.contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except EXPECTED as error:
        show_error(explained(error))


@contextlib.contextmanager
def silenced(widget: Widget) -> Iterator[Widget]:
    was_blocked = widget.blockSignals(True)
    try:
        yield widget
    finally:
        widget.blockSignals(was_blocked)


def button(text: str, tip: str, action: Callable[[], object]) -> Widget:
    def clicked() -> None:
        with errors_shown():
            action()

    widget = qt.QPushButton(text)
    widget.toolTip = tip
    widget.connect("clicked()", clicked)
    return widget


def toggle(text: str, tip: str, changed: Callable[[bool], object]) -> Widget:
    """A button that stays down."""
    widget = qt.QPushButton(text)
    widget.toolTip, widget.checkable = tip, True
    widget.connect("toggled(bool)", changed)
    return widget


def check_box(text: str, tip: str, changed: Callable[[bool], object]) -> Widget:
    widget = qt.QCheckBox(text)
    widget.toolTip = tip
    widget.connect("toggled(bool)", changed)
    return widget


def plain_label() -> Widget:
    label = qt.QLabel()
    label.textFormat = qt.Qt.PlainText
    label.wordWrap = True
    return label


def row(*widgets: Widget) -> Widget:
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def form() -> tuple[Widget, Widget]:
    """A widget and its form layout, with no margins."""
    widget = qt.QWidget()
    layout = qt.QFormLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    return widget, layout


def section(title: str, *, collapsed: bool = False) -> tuple[Widget, Widget]:
    widget = ctk.ctkCollapsibleButton()
    widget.text = title
    layout = qt.QFormLayout(widget)
    widget.collapsed = collapsed
    return widget, layout


def slider(minimum: float, maximum: float, changed: Callable[[float], object]) -> Widget:
    widget = ctk.ctkSliderWidget()
    widget.decimals = 2
    widget.minimum, widget.maximum = minimum, maximum
    widget.singleStep, widget.pageStep = maximum / 100, maximum / 10
    widget.connect("valueChanged(double)", changed)
    return widget


def node_selector(classes: Sequence[str], tip: str, chosen: Callable[[Any], object], base_name: str = "") -> Widget:
    """It starts on None, and can create nodes if they have a `base_name`."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = list(classes)
    selector.noneEnabled, selector.addEnabled, selector.removeEnabled = True, bool(base_name), False
    selector.baseName = base_name
    selector.toolTip = tip
    selector.setMRMLScene(slicer.mrmlScene)
    # Not currentNodeChanged: when its node is deleted, a selector moves to another that nobody chose.
    selector.connect("nodeActivated(vtkMRMLNode*)", chosen)
    selector.connect("nodeAddedByUser(vtkMRMLNode*)", chosen)
    return selector
