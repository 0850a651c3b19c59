"""Stand-ins for the CTK and MRML widgets that the extension uses."""

import types

import slicer
from PySide6 import QtCore, QtWidgets

from desktop_double.proxy import Imitation


def forwarded(getter, setter):
    """A property of the spin box inside a slider."""
    return property(lambda self: getattr(self.box, getter)(), lambda self, value: getattr(self.box, setter)(value))


class ctkSliderWidget(Imitation, QtWidgets.QWidget):
    minimum, maximum = forwarded("minimum", "setMinimum"), forwarded("maximum", "setMaximum")
    value, decimals = forwarded("value", "setValue"), forwarded("decimals", "setDecimals")
    singleStep, suffix = forwarded("singleStep", "setSingleStep"), forwarded("suffix", "setSuffix")
    pageStep = 10.0

    def __init__(self):
        super().__init__()
        self.slider, self.box = QtWidgets.QSlider(QtCore.Qt.Horizontal), QtWidgets.QDoubleSpinBox()
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.slider)
        layout.addWidget(self.box)
        self.box.valueChanged.connect(self._changed)

    def _changed(self, value):
        self.slider.setValue(round(99 * (value - self.minimum) / (self.maximum - self.minimum or 1)))
        self.send("valueChanged(double)", value)


class ctkCollapsibleButton(Imitation, QtWidgets.QGroupBox):
    text = property(QtWidgets.QGroupBox.title, lambda self, text: self.setTitle(text))

    @property
    def collapsed(self):
        return self.isFlat()

    @collapsed.setter
    def collapsed(self, collapsed):
        self.setFlat(collapsed)
        self.setMaximumHeight(self.fontMetrics().height() + 4 if collapsed else 16777215)


class qMRMLNodeComboBox(Imitation, QtWidgets.QComboBox):
    nodeTypes, baseName = (), ""
    noneEnabled, addEnabled, removeEnabled, showChildNodeTypes = False, True, True, True
    _node, _none = None, "None"

    @property
    def noneDisplay(self):
        return self._none

    @noneDisplay.setter
    def noneDisplay(self, text):
        self._none = text
        self._show()

    def setMRMLScene(self, scene):
        self._show()

    def sortFilterProxyModel(self):
        return self.__dict__.setdefault("filter", types.SimpleNamespace(hiddenNodeIDs=[]))

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        assert node is None or any(map(node.IsA, self.nodeTypes))
        if node is not self._node:
            self._node = node
            self.send("currentNodeChanged(vtkMRMLNode*)", node)
        self._show()

    def addNode(self):
        assert self.addEnabled
        self.setCurrentNode(slicer.mrmlScene.AddNewNodeByClass(self.nodeTypes[0], self.baseName))
        self.send("nodeAddedByUser(vtkMRMLNode*)", self._node)
        return self._node

    def pick(self, node):
        """As a user would."""
        assert self.isEnabled()
        self.setCurrentNode(node)
        self.send("nodeActivated(vtkMRMLNode*)", node)

    def _show(self):
        self.clear()
        self.addItem(self._node.GetName() if self._node else self._none)


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    _checked = ()

    def checkedNodes(self):
        return [node for node in self._checked if slicer.mrmlScene.IsNodePresent(node)]

    def setCheckState(self, node, state):
        if (state == QtCore.Qt.Checked) != (node in self._checked):
            self._checked = [each for each in self._checked if each is not node] + [node] * (state == QtCore.Qt.Checked)
            self.setItemText(0, ", ".join(each.GetName() for each in self._checked) or self._none)
            self.send("checkedNodesChanged()")
