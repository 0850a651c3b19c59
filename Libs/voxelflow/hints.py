"""Sentences for the user that also say, as data, what they are about."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self


class Hint(str):
    """A sentence: `template` filled with `arguments`, which may be hints themselves.

    Attributes
    ----------
    code
        The kind of hint. It stays the same when the wording changes.
    labels, slices, voxel
        The label values and slice numbers that it is about, and an index to look at. A template calls its labels
        `{names}`.

    Examples
    --------
    >>> hint = Hint("Label {names} is empty.", "empty", [2], names=2)
    >>> hint.named({2: "Leber"}).worded({hint.template: "{names} ist leer."}.get)
    "'Leber' ist leer."
    """

    template: str
    arguments: dict[str, Any]
    code: str
    labels: tuple[int, ...]
    slices: tuple[int, ...]
    voxel: tuple[int, ...] | None

    def __new__(
        cls,
        template: str,
        code: str = "",
        labels: Iterable[int] = (),
        voxel: Iterable[Any] | None = None,
        *,
        slices: Iterable[int] = (),
        **arguments: Any,
    ) -> Self:
        hint = super().__new__(cls, template.format(**arguments) if arguments else template)
        hint.template, hint.arguments, hint.code = template, arguments, code
        hint.labels, hint.slices = tuple(map(int, labels)), tuple(map(int, slices))
        hint.voxel = None if voxel is None else tuple(map(int, voxel))
        return hint

    def worded(self, translate: Callable[[str], str | None] = str, **changes: Any) -> "Hint":
        """With its templates translated, where `translate` knows them, and with `changes` to its arguments."""
        arguments = {
            name: value.worded(translate) if isinstance(value, Hint) else value
            for name, value in (self.arguments | changes).items()
        }
        template = translate(self.template) or self.template
        return Hint(template, self.code, self.labels, self.voxel, slices=self.slices, **arguments)

    def named(self, names: Mapping[int, str]) -> "Hint":
        """With the caller's names for its labels."""
        if "names" not in self.arguments:
            return self
        return self.worded(names=", ".join(f"'{names[v]}'" if v in names else str(v) for v in self.labels))

    def moved(self, offset: Iterable[int], ndim: int = 3) -> "Hint":
        """From a box that starts at `offset` into the whole volume, which has `ndim` axes."""
        hint = copy.copy(self)
        hint.voxel = self.voxel and tuple(int(a + b) for a, b in zip(self.voxel, offset, strict=True))[-ndim:]
        return hint


def joined(parts: Iterable[object], separator: str = ", ") -> Hint:
    """A list, for an argument. Parts that are hints stay translatable."""
    arguments: dict[str, Any] = {f"part{n}": part for n, part in enumerate(parts)}
    return Hint(separator.join(f"{{{name}}}" for name in arguments), **arguments)
