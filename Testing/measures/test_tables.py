import csv
from pathlib import Path

import numpy as np

from voxelflow.measures.tables import format_table, write_table


def written(rows, folder):
    write_table(rows, folder / "table.csv")
    with (folder / "table.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", " +A1", "\t-2", "@SUM(A1)", Path("=scan.nii")]
    rows = [{"=name": name, "shift": np.float32(-0.1), "count": np.int64(-3)} for name in names]
    assert written(rows, tmp_path) == [["'=name", "shift", "count"], *([f"'{name}", "-0.1", "-3"] for name in names)]


def test_names_read_back_and_gaps_are_empty(tmp_path):
    name = 'Rückenmark, "grau"\n灰白質'
    rows = [{"name": name, "dice": np.nan}, {"name": None, "voxels": 123456789}]
    assert written(rows, tmp_path) == [["name", "dice", "voxels"], [name, "", ""], ["", "", "123456789"]]


def test_printed_columns_line_up():
    rows = [{"name": "left\nlung", "dice": 2 / 3}, {"name": "rib", "dice": 1.0}]
    assert format_table(rows) == "name       dice\nleft lung  0.66667\nrib        1\n"
