"""Sentences for the user that also say, as data, what they are about."""

from collections.abc import Iterable
from typing import Any, Self


class Hint(str):
    """`code` names the kind of hint, `labels` are the values it is about, and `voxel` is an index to look at."""

    code: str
    labels: tuple[int, ...]
    voxel: tuple[int, ...] | None

    def __new__(cls, text: str, code: str = "", labels: Iterable[int] = (), voxel: Iterable[Any] | None = None) -> Self:
        hint = super().__new__(cls, text)
        hint.code, hint.labels = code, tuple(map(int, labels))
        hint.voxel = None if voxel is None else tuple(map(int, voxel))
        return hint

    def moved(self, offset: Iterable[int], ndim: int = 3) -> "Hint":
        """From a box that starts at `offset` into the whole volume, which has `ndim` axes."""
        voxel = self.voxel and [a + b for a, b in zip(self.voxel, offset, strict=True)][-ndim:]
        return Hint(self, self.code, self.labels, voxel)
