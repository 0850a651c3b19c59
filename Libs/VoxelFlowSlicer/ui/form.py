"""Rows of controls that edit stored settings. An option's control, range, unit and tip come from its declaration."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer

from voxelflow.options import Option
from VoxelFlowSlicer.i18n import tr as _
from VoxelFlowSlicer.scene.nodes import referred
from VoxelFlowSlicer.scene.segments import segment_ids, segment_of
from VoxelFlowSlicer.ui import widgets
from VoxelFlowSlicer.ui.view import SettingsView, Stored
from VoxelFlowSlicer.ui.widgets import Widget

LARGEST = 1_000_000  # where a spin box ends if its option does not
Changed = Callable[[Any], object]
Control = tuple[Widget, Changed]  # with the function that shows a value in it


class SettingsForm(SettingsView[Stored]):
    """`widget` holds the everyday rows, and `more` those added after `begin_more`. Each `add` returns its control."""

    def __init__(self, kind: type[Stored]) -> None:
        super().__init__(kind)
        self.widget, self._layout = widgets.form()
        self.more, self._more_layout = widgets.section(_("More options"), collapsed=True)
        self._rows: list[tuple[Control, Callable[[Stored], Any]]] = []

    def begin_more(self) -> None:
        self._layout = self._more_layout

    def add_option(self, name: str, label: str, *, slider_end: float = 0, zero: str = "") -> Widget:
        """A number gets a slider if it has a usual `slider_end`, or else a spin box, which shows `zero` for 0."""

        def changed(value: Any) -> None:
            self._change(lambda settings: settings.options.update({name: value}))

        option = dict(self.kind.OPTIONS.declared())[name]
        if isinstance(option.default, bool):
            control, label = _flag(label, changed), ""
        elif option.choices:
            control = _choice({choice: choice for choice in option.choices}, changed)
        else:
            control = _slider(option, slider_end, changed) if slider_end else _spin_box(option, zero, changed)
        return self._add(label, option.help, control, lambda settings: settings.options.get(name, option.default))

    def add_flag(self, name: str, text: str, tip: str) -> Widget:
        """For a field of the settings themselves."""
        return self._add("", tip, _flag(text, self._setter(name)), lambda settings: getattr(settings, name))

    def add_choice(self, name: str, label: str, tip: str, choices: Mapping[str, Any]) -> Widget:
        """For a field of the settings themselves. `choices` are its values by title."""
        return self._add(label, tip, _choice(choices, self._setter(name)), lambda settings: getattr(settings, name))

    def add_text(self, name: str, label: str, tip: str, placeholder: str) -> Widget:
        """For a field of the settings themselves. Every key is stored: on macOS, a click on Apply ends no edit."""
        return self._add(label, tip, _line(placeholder, self._setter(name)), lambda settings: getattr(settings, name))

    def add_node(self, role: str, label: str, tip: str, classes: Sequence[str], base_name: str = "") -> Widget:
        """For a reference from the settings' node to a node of exactly one of these classes."""
        selector = widgets.node_selector(classes, tip, lambda node: self.refer(role, node), base_name)
        selector.showChildNodeTypes = False
        control = selector, selector.setCurrentNode
        return self._add(label, tip, control, lambda _settings: self.node and self.node.GetNodeReference(role))

    def add_nodes(self, role: str, label: str, tip: str, class_name: str) -> Widget:
        """For references to any number of nodes."""
        control = _checklist(class_name, lambda nodes: self.refer(role, *nodes))
        return self._add(label, tip, control, lambda _settings: referred(self.node, role) if self.node else [])

    def add_menu(
        self, label: str, tip: str, choices: Callable[[Stored], Any], chosen: Callable[[Stored, Any], object]
    ) -> Widget:
        """`choices` gives titles by value, and the value that is chosen."""
        return self._add(
            label, tip, _menu(lambda value: self._change(lambda settings: chosen(settings, value))), choices
        )

    def add_segment(self, name: str, label: str, tip: str, none: str) -> Widget:
        """For a field that holds the ID of a segment of the settings' node, or "" for what `none` says."""

        def choices(settings: Stored) -> tuple[dict[str, str], str]:
            ids = segment_ids(self.node) if self.node else []
            return {"": none} | {each: segment_of(self.node, each).GetName() for each in ids}, getattr(settings, name)

        return self._add(label, tip, _menu(self._setter(name)), choices)

    def add_file(self, name: str, label: str, tip: str, none: str, name_filter: str) -> Widget:
        """For a field that holds the path of a file to read, or "" for what `none` says."""

        def choices(settings: Stored) -> tuple[dict[str | None, str], str]:
            path = getattr(settings, name)
            return {"": none, path: Path(path).name or none, None: _("Choose a file…")}, path

        def chosen(path: str | None) -> None:
            if path is None and not (path := qt.QFileDialog.getOpenFileName(self.widget, "", "", name_filter)):
                self.refresh()
            else:
                self._setter(name)(path)

        return self._add(label, tip, _menu(chosen), choices)

    def add_label(self) -> Widget:
        text = widgets.plain_label()
        self._layout.addRow(text)  # across the form, which alone gives wrapped text its height
        return text

    def show(self, settings: Stored) -> None:
        self.more.enabled = self.node is not None
        for (widget, show_value), read in self._rows:
            with widgets.silenced(widget):
                show_value(read(settings))

    def _add(self, label: str, tip: str, control: Control, read: Callable[[Stored], Any]) -> Widget:
        widget = control[0]
        widget.toolTip = tip
        widgets.leave_keyboard_alone(widget)
        self._layout.addRow(*((label, widget) if label else (widget,)))
        self._rows.append((control, read))
        return widget

    def _setter(self, name: str) -> Changed:
        return lambda value: self._change(lambda settings: setattr(settings, name, value))

    def _change(self, change: Callable[[Stored], object]) -> None:
        with widgets.errors_shown(), self.editing() as settings:
            change(settings)


def _flag(text: str, changed: Changed) -> Control:
    box = widgets.check_box(text, "", changed)
    return box, box.setChecked


def _choice(choices: Mapping[str, Any], changed: Changed) -> Control:
    box, values = qt.QComboBox(), list(choices.values())
    box.addItems(list(choices))
    box.connect("currentIndexChanged(int)", lambda index: changed(values[index]))
    return box, lambda value: box.setCurrentIndex(values.index(value) if value in values else -1)


def _menu(chosen: Changed) -> Control:
    """A choice whose entries change. It shows (titles by value, value), or the first entry if the value is gone."""

    def show(state: tuple[dict[Any, str], Any]) -> None:
        titles, value = state
        if list(titles.items()) != entries:
            entries[:] = titles.items()
            box.clear()
            box.addItems(list(titles.values()))
        box.setCurrentIndex(list(titles).index(value) if value in titles else 0)

    box = qt.QComboBox()
    box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon  # or a long name would widen the panel
    entries: list[tuple[Any, str]] = []
    box.connect("activated(int)", lambda index: chosen(entries[index][0]))
    return box, show


def _checklist(class_name: str, changed: Changed) -> Control:
    def show(nodes: Sequence[Any]) -> None:
        for node in (*box.checkedNodes(), *nodes):
            box.setCheckState(node, qt.Qt.Checked if node in nodes else qt.Qt.Unchecked)

    box = slicer.qMRMLCheckableNodeComboBox()
    box.nodeTypes = [class_name]
    box.setMRMLScene(slicer.mrmlScene)
    box.connect("checkedNodesChanged()", lambda: changed(box.checkedNodes()))
    return box, show


def _line(placeholder: str, changed: Changed) -> Control:
    def show(text: str) -> None:
        if line.text != text:  # or the cursor would jump to the end
            line.text = text

    line = qt.QLineEdit()
    line.placeholderText = placeholder
    line.connect("textEdited(QString)", changed)
    return line, show


def _slider(option: Option, end: float, changed: Changed) -> Control:
    def show(value: float) -> None:
        slider.maximum = max(end, value)
        slider.value = value

    slider = widgets.slider(option.minimum, end, lambda value: changed(max(value, option.minimum)))
    slider.suffix = option.unit and f" {option.unit}"
    return slider, show


def _spin_box(option: Option, zero: str, changed: Changed) -> Control:
    def show(value: float) -> None:
        if box.value != value:  # or a number would be reformatted while it is typed
            box.setValue(value)

    whole = isinstance(option.default, int)
    box, number = (qt.QSpinBox(), int) if whole else (qt.QDoubleSpinBox(), float)
    if not whole:
        box.decimals, box.singleStep = 3, 0.1
    box.setRange(number(option.minimum), number(min(option.maximum, LARGEST)))
    box.suffix, box.specialValueText = option.unit and f" {option.unit}", zero
    box.connect("valueChanged(int)" if whole else "valueChanged(double)", changed)
    return box, show
