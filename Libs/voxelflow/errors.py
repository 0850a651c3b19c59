"""The exceptions that callers catch."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from voxelflow.hints import Hint


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""

    @property
    def hint(self) -> Hint:
        """The message as data. One of no particular kind has the code "invalid-input"."""
        return self.args[0] if self.args and isinstance(self.args[0], Hint) else Hint(str(self), "invalid-input")

    @property
    def code(self) -> str:
        return self.hint.code

    @property
    def labels(self) -> tuple[int, ...]:
        return self.hint.labels

    def within(self, **place: str) -> "InputError":
        """The same error after the name of its place, such as `case="Case 2"`, which callers can reword."""
        (name,) = place
        arguments: dict[str, Any] = {**place, "cause": self.hint}
        return InputError(Hint(f"{{{name}}}: {{cause}}", self.code, self.labels, **arguments))


class Cancelled(Exception):  # noqa: N818 - a request honoured, not an error
    """The caller's `cancel` function returned true."""


@contextlib.contextmanager
def rewording(argument: str, change: Callable[[Any], str]) -> Iterator[None]:
    """Input errors whose message has that argument get the caller's words for it."""
    try:
        yield
    except InputError as error:
        if argument in (hint := error.hint).arguments:
            changes: dict[str, Any] = {argument: change(hint.arguments[argument])}
            error.args = (hint.worded(**changes),)
        raise
