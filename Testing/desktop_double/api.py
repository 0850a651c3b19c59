"""The names that Python can reach in both Slicer 5.10 and 5.12."""

import functools
import json
from dataclasses import dataclass, field
from pathlib import Path

from PySide6 import QtCore, QtGui, QtWidgets

DESKTOP = json.loads(Path(__file__).with_name("desktop-api.json").read_text("utf-8"))
ABSENT = set(DESKTOP["absent_in"]["5.10.0"])


@dataclass
class Members:
    properties: dict = field(default_factory=dict)  # name -> writable
    signals: dict = field(default_factory=dict)  # name -> signatures
    methods: dict = field(default_factory=dict)  # name -> signatures, or None if they are not recorded

    def add(self, other):
        for kind in ("properties", "signals", "methods"):
            getattr(self, kind).update(getattr(other, kind))


def qt_class(name):
    return next((getattr(module, name) for module in (QtWidgets, QtGui, QtCore) if hasattr(module, name)), None)


def argument_count(signature):
    return len([part for part in signature.strip("()").split(",") if part])


@functools.cache
def members(name):
    if entry := DESKTOP["qt_standard"].get(name):
        return Members(dict(entry["properties"]), dict(entry["signals"]), dict.fromkeys(entry["methods"]))
    if entry := DESKTOP["qt_classes"].get(name):
        return _slicer_members(name, entry)
    if name == "QStandardItemModel":  # standing in for qMRMLSegmentsModel
        return Members({"nameColumn": False}, {}, _pyside_members(qt_class(name)).methods)
    return _pyside_members(qt_class(name)) if qt_class(name) else Members()


def _slicer_members(name, entry):
    def present(items):
        return {key: value for key, value in items.items() if f"{name}.{key}" not in ABSENT}

    found = Members()
    for base in entry["bases"]:
        found.add(members(base))
    writable = {key: value["writable"] for key, value in present(entry["properties"]).items()}
    found.add(Members(writable, present(entry["signals"]), present(entry["slots"] | entry["invokables"])))
    return found


def _pyside_members(cls):
    """For standard classes that the list lacks, Qt's own description says what is a property or a signal."""
    found = Members(methods=dict.fromkeys(name for name in dir(cls) if not name.startswith("_")))
    if meta := getattr(cls, "staticMetaObject", None):
        for declared in map(meta.property, range(meta.propertyCount())):
            found.properties[declared.name()] = declared.isWritable()
        for method in map(meta.method, range(meta.methodCount())):
            if method.methodType() == QtCore.QMetaMethod.MethodType.Signal:
                name, arguments = bytes(method.methodSignature().data()).decode().split("(")
                found.signals.setdefault(name, []).append(f"({arguments}")
    return found
