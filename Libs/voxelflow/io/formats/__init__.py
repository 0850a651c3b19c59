"""One module for each library that reads or writes files."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any


class FormatError(OSError):
    """Its message says why, as a clause that follows the file's name."""


@contextlib.contextmanager
def logged(name: str) -> Iterator[list[logging.LogRecord]]:
    """What a library logs goes into a list, and is not printed."""
    records: list[logging.LogRecord] = []
    keep: Any = records.append  # a filter that returns None drops the record
    logging.getLogger(name).addFilter(keep)
    try:
        yield records
    finally:
        logging.getLogger(name).removeFilter(keep)
