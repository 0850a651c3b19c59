"""PythonQt's rules, laid over PySide6 objects. Where PythonQt would only print, this raises or records."""

import enum
import inspect
import types

import shiboken6
from PySide6 import QtCore

from desktop_double.api import argument_count, members, qt_class

SLOT_ERRORS = []


class Imitation:
    """Mixed into the stand-ins for Slicer's classes. Each is named as the real class is, and keeps its own signals."""

    def connections(self):
        return self.__dict__.setdefault("_connections", [])

    def send(self, signature, *arguments):
        if not (isinstance(self, QtCore.QObject) and self.signalsBlocked()):
            for connected, slot in list(self.connections()):
                if connected == signature:
                    call_slot(slot, arguments)


def call_slot(slot, arguments):
    try:
        if not isinstance(slot, types.FunctionType | types.MethodType):
            raise TypeError(f"PythonQt cannot count the parameters of {slot!r}")
        parameters = inspect.signature(slot).parameters.values()
        takes_all = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
        slot(*map(wrap, arguments if takes_all else arguments[: len(parameters)]))
    except Exception as error:  # noqa: BLE001 - the emitter carries on, and the test fails afterwards
        SLOT_ERRORS.append(error)


def wrap(value):
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    return Proxy(value) if isinstance(value, Imitation | shiboken6.Shiboken.Object) else value


def native(value):
    if isinstance(value, list | tuple):
        return [native(item) for item in value]
    if isinstance(value, ClassProxy):
        return value._cls
    return value.__dict__["_native"] if isinstance(value, Proxy) else value


def _strict_call(name, function, signatures=None):
    def call(*arguments, **keywords):
        if keywords:
            raise ValueError(f"{name} takes no keyword arguments")
        if signatures is not None and len(arguments) not in map(argument_count, signatures):
            raise ValueError(f"{name} takes {signatures}, not {len(arguments)} arguments")
        return wrap(function(*map(native, arguments)))

    return call


class Proxy:
    def __init__(self, target):
        self.__dict__.update(_native=target, _members=members(type(target).__name__))

    def __eq__(self, other):
        return self._native is native(other)

    def __hash__(self):
        return id(self._native)

    def __bool__(self):
        return not hasattr(self._native, "addItem") or not hasattr(self._native, "itemAt") or self._native.count() > 0

    def __getattr__(self, name):
        target = self._alive()
        if name in self._members.properties:
            return wrap(getattr(target, name) if self._is_imitated(name) else target.property(name))
        if name in self._members.signals:
            signature = name + max(self._members.signals[name], key=argument_count)
            return types.SimpleNamespace(connect=lambda slot: self.connect(signature, slot))
        if name in self._members.methods or name in ("findChild", "findChildren"):  # PythonQt adds these two
            return _strict_call(name, getattr(target, name), self._members.methods.get(name))
        raise AttributeError(f"{type(target).__name__} has no attribute named {name!r}")

    def __setattr__(self, name, value):
        target = self._alive()
        if not self._members.properties.get(name) or name == "singleShot":
            raise AttributeError(f"{type(target).__name__} has no writable property {name!r}")
        if self._is_imitated(name):
            setattr(target, name, native(value))
            return
        if isinstance(value, str) and isinstance(target.property(name), int | float):
            raise AttributeError(f"The property {name!r} does not accept a string")
        if target.metaObject().indexOfProperty(name) < 0:
            raise NotImplementedError(f"The double lacks {type(target).__name__}.{name}")
        if isinstance(value, enum.Enum):
            getattr(target, f"set{name[0].upper()}{name[1:]}")(value)
        elif not target.setProperty(name, native(value)):
            raise AttributeError(f"The property {name!r} does not accept {value!r}")

    def connect(self, signature, slot):
        name, arguments = signature.split("(")
        if f"({arguments}" not in self._members.signals.get(name, ()):
            raise ValueError(f"{type(self._native).__name__} has no signal {signature}")
        if isinstance(self._native, Imitation):
            self._native.connections().append((signature, slot))
            return True
        count = argument_count(arguments)

        def receive(first=False, second=None, third=None):
            call_slot(slot, (first, second, third)[:count])

        self._native.__dict__.setdefault("_receivers", {})[signature, slot] = receive
        getattr(self._native, name).connect(receive)
        return True

    def disconnect(self, signature, slot):
        receive = self._native.__dict__.get("_receivers", {}).pop((signature, slot), None)
        return receive is not None and getattr(self._native, signature.split("(")[0]).disconnect(receive)

    def _is_imitated(self, name):
        own = (cls for cls in type(self._native).__mro__ if issubclass(cls, Imitation))
        return any(name in vars(cls) for cls in own)

    def _alive(self):
        if not shiboken6.isValid(self._native):
            raise ValueError(f"Trying to use a destroyed {type(self._native).__name__}")
        return self._native


class ClassProxy:
    def __init__(self, cls):
        self._cls = cls

    def __call__(self, *arguments, **keywords):
        return _strict_call(self._cls.__name__, self._cls)(*arguments, **keywords)

    def __getattr__(self, name):
        value = getattr(self._cls, name)
        return value if isinstance(value, enum.Enum | int) else _strict_call(name, value)


def qt_module():
    def find(name):
        if name == "QThread" or not name.startswith("Q") or qt_class(name) is None:
            raise AttributeError(f"module 'qt' has no attribute {name!r}")
        return ClassProxy(qt_class(name))

    module = types.ModuleType("qt")
    module.__getattr__ = find
    return module
