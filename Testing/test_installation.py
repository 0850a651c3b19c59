import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.scenes import two_organs
from voxelflow.segmentation import session
from voxelflow.slices import interpolation
from voxelflow.slices.filling import api as filling
from voxelflow.solver import api

ROOT = Path(__file__).parents[1]


def test_a_built_wheel_works_outside_the_checkout_and_compiles_only_once(tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    python("-m", "build", "--outdir", tmp_path, ROOT)
    python("-m", "pip", "install", "--no-deps", "--target", "site", *tmp_path.glob("*.whl"))
    assert python("-c", "import voxelflow; print(voxelflow.__file__)").stdout.startswith(str(tmp_path))
    assert "Compiling" in python(ROOT / "docs/demo.py", ".").stderr
    again = python("site/bin/voxelflow", "segment", "image.nrrd", "seeds.nrrd", "-o", "again.nii.gz")
    assert (again.stderr, again.stdout.count(" mL ")) == ("", 4)
    assert (tmp_path / "result.png").stat().st_size > 10_000


@pytest.mark.parametrize("module", [api, session, interpolation, filling])
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize("page", ["docs/solver.md", "docs/segmentation.md", "docs/slices.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = two_organs()
    names = {"image": scene.image, "seeds": scene.seeds, "rough_labels": scene.truth}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(example, names)
        assert getattr(names["result"], "converged", True)
    assert "result" in names
