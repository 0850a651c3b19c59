"""What holds for the library's public names as a whole."""

import ast
import collections
import dataclasses
import doctest
import inspect
import pickle
import re
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pytest

import voxelflow
from voxelflow import Hint, InputError, hints
from voxelflow.errors import rewording

ROOT = Path(__file__).parents[1]
SOURCES = [
    path for name in ("Libs", "MaxFlowSeg", "PhaseFilter", "SliceInterp") for path in (ROOT / name).rglob("*.py")
]
OPTIONS = {
    "check_interpolation": "Interpolate",
    "combine_channels": "Combine",
    "compare": "Run",
    "fill_segments": "Fill",
    "filter_phase": "Phase",
    "fuse_atlases": "Atlas",
    "refine": "Refine",
    "resample_slices": "Interpolate",
    "segment": "Segment",
    "segment_cord": "Cord",
    "solve": "Solver",
    "train_cord": "TrainCord",
}


def keywords_of(function):
    """The types of all that it takes by keyword."""
    *named, rest = inspect.signature(function).parameters.values()
    return {each.name: each.annotation for each in named}, typing.get_type_hints(typing.get_args(rest.annotation)[0])


def nodes_of(kind):
    return [node for path in SOURCES for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, kind)]


@pytest.mark.parametrize(("function", "options"), OPTIONS.items())
def test_typed_keywords_are_the_declared_options(function, options):
    declared = {field.name: field.type for field in dataclasses.fields(getattr(voxelflow, f"{options}Options"))}
    assert keywords_of(getattr(voxelflow, function))[1] == declared


@pytest.mark.parametrize(
    ("short", "full", "absent"),
    [("fill_between_slices", "fill_segments", set()), ("interpolate_slices", "resample_slices", {"labels"})],
)
def test_a_shorthand_takes_the_keywords_of_the_full_function(short, full, absent):
    ours, theirs = ({*named, *rest} for named, rest in (keywords_of(getattr(voxelflow, n)) for n in (short, full)))
    assert ours == theirs - absent


def test_every_name_that_the_docs_show_is_exported():
    text = "".join(path.read_text("utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    shown = re.findall(r"from voxelflow(?!\.io|\.cli)[\w.]* import ([\w, ]+)|`voxelflow\.(?:\w+\.)*([A-Z]\w+)`", text)
    assert {name for pair in shown for name in re.findall(r"\w+", " ".join(pair))} - {"Image"} <= set(dir(voxelflow))
    assert all(getattr(voxelflow, name).__name__ == name for name in voxelflow.__all__)


def test_the_package_imports_with_nothing_installed():
    code = "import voxelflow, voxelflow.io; voxelflow.SegmentOptions(); voxelflow.InputError(voxelflow.Hint(''))"
    subprocess.run([sys.executable, "-S", "-E", "-c", code], cwd=ROOT / "Libs", check=True)


def test_no_two_classes_share_a_name():
    counts = collections.Counter(node.name for node in nodes_of(ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("name", sorted(OPTIONS.keys() - {"train_cord"}))
def test_every_result_has_hints_and_a_device(name):
    result = inspect.signature(getattr(voxelflow, name)).return_annotation
    has = {field.name for field in dataclasses.fields(result)} | set(dir(result))
    solves = name not in ("check_interpolation", "combine_channels", "compare", "resample_slices")
    assert ({"hints", "device", "device_reason"} <= has, "converged" in has) == (True, solves)


def test_a_hint_takes_names_and_a_translation_and_keeps_its_data():
    (hint,) = voxelflow.compare([[1, 0]], [[1, 2]]).hints
    assert (hint, hint.code, hint.labels) == (
        "Label 2 is only in the reference, so it has no distances.",
        "label-missing",
        (2,),
    )
    german = hint.named({2: "{Leber}"}).worded({hint.template: "Nur in der Referenz: {names}."}.get)
    copy = pickle.loads(pickle.dumps(german))
    assert (copy, copy.code, copy.labels) == ("Nur in der Referenz: '{Leber}'.", "label-missing", (2,))
    assert doctest.testmod(hints).failed == 0


def test_hints_within_a_hint_are_translated_too():
    hint = Hint("Check: {reasons}.", "check", reasons=hints.joined([Hint("steep"), 3], "; "))
    assert hint.worded({"steep": "steil"}.get) == "Check: steil; 3."


def test_an_error_carries_its_code_and_labels():
    with pytest.raises(InputError, match="names label 5") as caught:
        voxelflow.solve(np.zeros((2, 3, 3)), model=voxelflow.LabelModel(labels=[voxelflow.Label(5)]))
    error = pickle.loads(pickle.dumps(caught.value.within(path="model.json")))
    assert (error.code, error.labels, str(error)) == ("unknown-label", (5,), f"model.json: {caught.value}")
    assert InputError("No.").code == "invalid-input"


def test_a_caller_renames_the_case_that_an_error_is_about():
    with (
        pytest.raises(InputError, match=r"^scan 1\.nii: "),
        rewording("case", lambda case: f"scan {case.arguments['number']}.nii"),
    ):
        voxelflow.train_cord([(np.zeros((2, 9, 9)), np.zeros((3, 9, 9)), (1, 1, 1))])
