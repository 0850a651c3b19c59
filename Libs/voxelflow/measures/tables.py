"""Tables of figures, as CSV files and as text for a terminal."""

import csv
import math
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path

Rows = Sequence[Mapping[str, object]]

FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(rows: Rows, path: Path) -> None:
    """A CSV file with a column per key. A missing value, None or NaN is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    # Without the byte order mark, Excel misreads letters outside ASCII.
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        csv.writer(file).writerows([_spreadsheet_cell(value) for value in line] for line in _lines(rows))


def format_table(rows: Rows) -> str:
    """Aligned columns under a heading, one line a row."""
    lines = [[" ".join(_cell(value, ".5g").split()) for value in line] for line in _lines(rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _lines(rows: Rows) -> list[Sequence[object]]:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return [columns, *([row.get(column) for column in columns] for row in rows)]


def _cell(value: object, precision: str) -> str:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return "" if math.isnan(value) else format(value, precision)
    return "" if value is None else str(value)


def _spreadsheet_cell(value: object) -> str:
    text = _cell(value, ".7g")
    return "'" * (not isinstance(value, numbers.Real) and text.lstrip().startswith(FORMULA_STARTS)) + text
