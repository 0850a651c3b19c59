"""The application around the widgets: its Python modules, dialogs and module loading."""

import ast
import importlib.util
import os
import sys
import time
import types
import unittest

import slicer
from PySide6 import QtCore, QtWidgets

from desktop_double import editor, widgets
from desktop_double.api import DESKTOP, members
from desktop_double.proxy import SLOT_ERRORS, ClassProxy, Imitation, qt_module, wrap
from support.slicer_scene import application_logic, scratch

PATIENCE = int(os.environ.get("VOXELFLOW_PATIENCE", "180"))  # seconds


class qSlicerApplication(Imitation):
    temporaryPath = property(lambda self: scratch().name)

    def applicationLogic(self):
        return application_logic()

    def layoutManager(self):
        return None

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def sendPostedEvents(self, _receiver, _kind):
        """The editors are disposed of when the desktop closes."""


class qSlicerScriptedLoadableModuleWidget(Imitation, QtWidgets.QWidget):
    isEntered = False


class qSlicerScriptedLoadableModule(Imitation):
    title = helpText = acknowledgementText = ""
    categories = contributors = dependencies = ()


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        pass


class SampleDataLogic:
    sources = {}  # noqa: RUF012 - shared, as Slicer's is

    @classmethod
    def registerCustomSampleDataSource(cls, *, sampleName, uris, **details):
        assert isinstance(uris, str)
        assert details.keys() <= {"category", "fileNames", "nodeNames", "customDownloader", "thumbnailFileName"}
        cls.sources[sampleName] = details


def install_modules():
    """Make the desktop's modules importable. Returns the Qt application."""

    def provide(name, **contents):
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(contents)

    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    sys.modules["qt"] = qt_module()
    provide("ctk", **{name: ClassProxy(cls) for name, cls in vars(widgets).items() if name.startswith("ctk")})
    provide("slicer.i18n", tr=lambda text: text, translate=lambda _context, text: text)
    bases = (ScriptedLoadableModule, ScriptedLoadableModuleWidget, ScriptedLoadableModuleTest)
    provide("slicer.ScriptedLoadableModule", **{cls.__name__: cls for cls in bases})
    provide("SegmentEditorEffects", AbstractScriptedSegmentEditorEffect=editor.AbstractScriptedSegmentEditorEffect)
    provide("SampleData", SampleDataLogic=SampleDataLogic)
    for name, cls in editor.module_classes().items():
        provide(name, **{cls.__name__: ClassProxy(cls)})
    for cls in (widgets.qMRMLNodeComboBox, widgets.qMRMLCheckableNodeComboBox):
        setattr(slicer, cls.__name__, ClassProxy(cls))
    return QtWidgets.QApplication.instance() or QtWidgets.QApplication([])


def module_files(folder):
    """What dropping `folder` on Slicer finds: it looks one level down, but not in packages."""
    for file in sorted([*folder.glob("*.py"), *folder.glob("*/*.py")]):
        classes = (node for node in ast.parse(file.read_text("utf-8")).body if isinstance(node, ast.ClassDef))
        bases = [ast.unparse(base) for node in classes if node.name == file.stem for base in node.bases]
        if "ScriptedLoadableModule" in bases and not file.with_name("__init__.py").exists():
            yield file


class Desktop:
    """One run of the application. `errors` and `questions` record its dialogs, and `browsers` its toolbar."""

    def __init__(self, patch):
        self.errors, self.questions, self.status, self.answer = [], [], [], True
        self.app, self.modules, self.widgets = qSlicerApplication(), {}, {}
        self._patch, self.browsers, self.window, self._instances = patch, [], QtWidgets.QMainWindow(), []
        self.window.show()
        patch.setattr(slicer.util, "mainWindow", lambda: wrap(self.window))
        patch.setattr(slicer.modules.sequences, "showSequenceBrowser", self.browsers.append, raising=False)
        patch.setattr(slicer, "app", wrap(self.app), raising=False)
        patch.setattr(sys, "excepthook", lambda _kind, error, _trace: SLOT_ERRORS.append(error))  # from VTK observers
        patch.setattr(slicer.util, "errorDisplay", self._dialog("errorDisplay", self.errors))
        patch.setattr(slicer.util, "confirmOkCancelDisplay", self._dialog("confirmOkCancelDisplay", self.questions))
        patch.setattr(slicer.util, "showStatusMessage", lambda message, _duration: self.status.append(message))
        patch.setattr(slicer.util, "getModuleWidget", self.widget)

    def _dialog(self, name, record):
        assert DESKTOP["python"]["slicer.util"]["functions"][name][:2] == ["text", "windowTitle="]

        def show(text, windowTitle=None, **properties):
            assert properties.keys() <= members("QMessageBox").properties.keys()
            record.append(text)
            return self.answer

        return show

    def drop(self, folder):
        for file in module_files(folder):
            self._patch.syspath_prepend(file.parent)
            spec = importlib.util.spec_from_file_location(file.stem, file)
            module = self.modules[file.stem] = importlib.util.module_from_spec(spec)
            self._patch.setitem(sys.modules, file.stem, module)
            spec.loader.exec_module(module)
            self._instances.append(getattr(module, file.stem)(wrap(qSlicerScriptedLoadableModule())))

    def finish_starting(self):
        """As when modules are added to a running Slicer: each is set up, but startupCompleted has passed."""
        for instance in self._instances:
            instance.setup()

    def widget(self, name):
        if name not in self.widgets:
            parent = qSlicerScriptedLoadableModuleWidget()
            QtWidgets.QVBoxLayout(parent)
            self.widgets[name] = getattr(self.modules[name], f"{name}Widget")(wrap(parent))
            self.widgets[name].setup()
            parent.show()
        return self.widgets[name]

    def wait(self, condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while True:
            self.app.processEvents()
            if SLOT_ERRORS:
                raise SLOT_ERRORS.pop()
            if condition():
                return
            assert time.monotonic() < deadline, f"Timed out; dialogs: {self.errors}"
            time.sleep(0.002)

    def _close_bar(self):
        from VoxelFlowSlicer.ui.bar import shared_bar

        shared_bar.cache_clear()
        for timer in self.window.findChildren(QtCore.QTimer):
            timer.stop()
        self.window.close()

    def close(self):
        for widget in self.widgets.values():
            widget.cleanup()
        for widget in QtWidgets.QApplication.allWidgets():
            if isinstance(widget, editor.qMRMLSegmentEditorWidget):
                widget.dispose()
        self._close_bar()
        errors, SLOT_ERRORS[:] = list(SLOT_ERRORS), []
        if errors:
            raise errors[0]
