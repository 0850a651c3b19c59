"""The Segment Editor widget and its scripted effects, on Slicer's real editor logic."""

import importlib.util
import sys
from pathlib import Path
from typing import ClassVar

from PySide6 import QtCore, QtGui, QtWidgets

from desktop_double.api import DESKTOP
from desktop_double.proxy import Imitation, native, wrap
from support.slicer_scene import application_logic, editor_logic


class AbstractScriptedSegmentEditorEffect:
    def __init__(self, scripted_effect):
        self.scriptedEffect = scripted_effect

    def register(self):
        effect = native(self.scriptedEffect)
        qMRMLSegmentEditorWidget.registered.setdefault(effect.name, effect)

    def cleanup(self):
        pass


class qSlicerSegmentEditorScriptedEffect(Imitation):
    name, title, perSegment, requireSegments = "", "", True, True

    def __init__(self, _parent):
        self.instance = self.editor = None
        self.frame = QtWidgets.QFrame()
        self.rows = QtWidgets.QFormLayout(self.frame)

    def setPythonSource(self, source):
        """The module is named after the folder, and replaces any other module of that name."""
        assert "\\" not in source
        folder, stem = Path(source).parent.name, Path(source).stem
        class_name = stem if stem.endswith("Effect") else f"{stem}Effect"
        if not hasattr(sys.modules.get(folder), class_name):
            spec = importlib.util.spec_from_file_location(folder, source)
            sys.modules[folder] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[folder])
        self.instance = getattr(sys.modules[folder], class_name)(wrap(self))
        return True

    def self(self):
        return self.instance

    def hook(self, name, *arguments):
        assert name in DESKTOP["scripted_effect_hooks"]
        return getattr(self.instance, name, lambda *_: None)(*arguments)

    def parameterSetNode(self):
        return self.editor.node

    def saveStateForUndo(self):
        self.editor.saveStateForUndo()

    def optionsFrame(self):
        return self.frame

    def addOptionsWidget(self, widget):
        self.rows.addRow(widget)


class QStandardItemModel(QtGui.QStandardItemModel):
    """Slicer's model, whose own names the list lacks."""

    nameColumn = QtCore.Property(int, lambda self: 0)


class qMRMLSegmentsTableView(Imitation, QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self.setObjectName("SegmentsTableView")
        self.items, self.view = QStandardItemModel(self), QtWidgets.QListView(self)
        self.view.setModel(self.items)
        self.setFixedHeight(90)

    def model(self):
        return self.items

    def tableWidget(self):
        return self.view


class qMRMLSegmentEditorWidget(Imitation, QtWidgets.QWidget):
    registered: ClassVar[dict] = {}
    maximumNumberOfUndoStates, unorderedEffectsVisible = 10, True

    def __init__(self):
        super().__init__()
        self.logic = editor_logic()
        self.node = self.active = self._segmentation = None
        self.has_shortcuts, self.effects, self._observed = False, {}, []
        self.heading, self.segments = QtWidgets.QLabel("Segment Editor"), qMRMLSegmentsTableView()
        layout = QtWidgets.QVBoxLayout(self)
        layout.addWidget(self.heading)
        layout.addWidget(self.segments)
        for name, prototype in self.registered.items():
            effect = self.effects[name] = native(prototype.hook("clone"))
            assert effect is not prototype
            effect.editor = self
            assert not native(effect.hook("icon")).pixmap(21).isNull()
            effect.hook("setupOptionsFrame")
            layout.addWidget(effect.frame)
            effect.frame.hide()

    def setEffectNameOrder(self, names):
        self.heading.setText("Segment Editor: " + ", ".join(names))

    def setMRMLScene(self, scene):
        assert self.node is not None, "Set the editor's node before its scene"

    def setMRMLSegmentEditorNode(self, node):
        if node is not self.node:
            self.release()
            self.node = node
            self.logic.SetSegmentEditorNode(node)
            self._observed = [(node, node.AddObserver("ModifiedEvent", lambda *_: self.updateWidgetFromMRML()))]
            mouse = application_logic().GetInteractionNode()
            self._observed.append((mouse, mouse.AddObserver("ModifiedEvent", self._mouse_mode_changed)))
            self.updateWidgetFromMRML()

    def _mouse_mode_changed(self, mouse, _event):
        if self.active is not None and hasattr(self.active.instance, "interactionNodeModified"):
            self.active.hook("interactionNodeModified", mouse)
        elif mouse.GetCurrentInteractionMode() != mouse.ViewTransform:
            self.setActiveEffect(None)

    def mrmlSegmentEditorNode(self):
        return self.node

    def updateWidgetFromMRML(self):
        if (segmentation := self.segmentationNode()) is not self._segmentation:
            self._segmentation = segmentation
            self.send("segmentationNodeChanged(vtkMRMLSegmentationNode*)", segmentation)
        self.segments.items.clear()
        for each in segmentation.GetSegmentation().GetSegmentIDs() if segmentation else ():
            self.segments.items.appendRow(
                QtGui.QStandardItem(segmentation.GetSegmentation().GetSegment(each).GetName())
            )

    def segmentationNode(self):
        return self.node and self.node.GetSegmentationNode()

    def sourceVolumeNode(self):
        return self.node and self.node.GetSourceVolumeNode()

    def setSegmentationNode(self, node):
        if node is not self.segmentationNode():
            self.logic.SetSegmentationNode(node)
            self.setActiveEffect(None)
        self.updateWidgetFromMRML()

    def setSourceVolumeNode(self, node):
        self.logic.SetSourceVolumeNode(node)

    def currentSegmentID(self):
        return self.node.GetSelectedSegmentID() or ""

    def setCurrentSegmentID(self, segment_id):
        """Slicer sends currentSegmentIDChanged only for a selection made in its table."""
        self.node.SetSelectedSegmentID(segment_id)

    def activeEffect(self):
        return self.active

    def setActiveEffect(self, effect):
        if self.active is not None:
            self.active.hook("deactivate")
            self.active.frame.hide()
        self.active = effect
        if effect is not None:
            effect.frame.show()
            effect.hook("updateGUIFromMRML")  # Slicer calls it again only when an effect parameter changes
            effect.hook("activate")

    def setActiveEffectByName(self, name):
        self.setActiveEffect(self.effects.get(name))

    def saveStateForUndo(self):
        self.logic.SaveStateForUndo()

    def undo(self):
        self.logic.Undo()

    def redo(self):
        self.logic.Redo()

    def installKeyboardShortcuts(self):
        self.has_shortcuts = True

    def uninstallKeyboardShortcuts(self):
        self.has_shortcuts = False

    def removeViewObservations(self):
        pass

    def release(self):
        for node, tag in self._observed:
            node.RemoveObserver(tag)

    def dispose(self):
        self.release()
        for effect in self.effects.values():
            effect.hook("cleanup")


def module_classes():
    return {
        "qSlicerSegmentationsEditorEffectsPythonQt": qSlicerSegmentEditorScriptedEffect,
        "qSlicerSegmentationsModuleWidgetsPythonQt": qMRMLSegmentEditorWidget,
    }
