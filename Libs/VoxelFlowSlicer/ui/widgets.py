"""Small widgets, and one way to show an error. Users' names are never taken for HTML."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

from VoxelFlowSlicer.errors import EXPECTED, DeclinedError, explained
from VoxelFlowSlicer.i18n import tr as _

Widget = Any
Action = Callable[[], object]
STATUS_MILLISECONDS = 10_000


def show_error(message: str) -> None:
    slicer.util.errorDisplay(message, "VoxelFlow", textFormat=qt.Qt.PlainText)


@contextlib.contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except DeclinedError as error:
        slicer.util.showStatusMessage(str(error), STATUS_MILLISECONDS)
    except EXPECTED as error:
        show_error(explained(error))


@contextlib.contextmanager
def silenced(widget: Widget) -> Iterator[Widget]:
    was_blocked = widget.blockSignals(True)
    try:
        yield widget
    finally:
        widget.blockSignals(was_blocked)


def button(text: str, tip: str, action: Action) -> Widget:
    """It never keeps the focus: once disabled it would pass that on, perhaps to a box that swallows shortcuts."""

    def clicked() -> None:
        widget.clearFocus()
        with errors_shown():
            action()

    widget = qt.QPushButton(text)
    widget.toolTip, widget.focusPolicy = tip, qt.Qt.TabFocus
    widget.connect("clicked()", clicked)
    return widget


def toggle(text: str, tip: str, changed: Callable[[bool], object]) -> Widget:
    """A button that stays down."""
    widget = qt.QPushButton(text)
    widget.toolTip, widget.checkable, widget.focusPolicy = tip, True, qt.Qt.TabFocus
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
    label.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)  # or a long text would widen the panel
    label.wordWrap = True
    return label


def progress_bar() -> Widget:
    """It keeps its place when hidden, so that nothing jumps at every stroke."""
    bar = qt.QProgressBar()
    bar.textVisible, bar.maximumHeight, bar.visible = False, 6, False
    policy = qt.QSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Fixed)
    policy.setRetainSizeWhenHidden(True)
    bar.setSizePolicy(policy)
    return bar


def show_progress(bar: Widget, fraction: float | None) -> None:
    bar.visible = fraction is not None
    bar.maximum, bar.value = 0 if fraction == 0 else 100, int(100 * (fraction or 0))


def leave_keyboard_alone(root: Widget) -> None:
    """The wheel gives no control the focus, and Enter hands it back, so that keys stay Slicer's shortcuts."""
    for widget in (root, *root.findChildren(qt.QWidget)):
        if widget.focusPolicy == qt.Qt.WheelFocus:
            widget.focusPolicy = qt.Qt.StrongFocus
        if hasattr(widget, "keyboardTracking"):  # a spin box
            widget.connect("editingFinished()", _releasing(widget))


def _releasing(widget: Widget) -> Action:
    def release() -> None:
        widget.clearFocus()

    return release


def path_to_save(parent: Widget, title: str, suggestion: str, name_filter: str) -> Path | None:
    """With the suggestion's ending, which not every system's dialog adds."""
    if not (chosen := qt.QFileDialog.getSaveFileName(parent, title, suggestion, name_filter)):
        return None
    if chosen.lower().endswith(ending := Path(suggestion).suffix):
        return Path(chosen)
    path = Path(chosen + ending)
    question = _("{name} exists. Replace it?").format(name=path.name)
    agreed = not path.exists() or slicer.util.confirmOkCancelDisplay(question, "VoxelFlow", textFormat=qt.Qt.PlainText)
    return path if agreed else None


def row(*widgets: Widget) -> Widget:
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def column() -> tuple[Widget, Widget]:
    """A widget and its vertical layout, with no margins."""
    widget = qt.QWidget()
    layout = qt.QVBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    return widget, layout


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
