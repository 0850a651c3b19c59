"""What gets shipped, and that it runs where it lands."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from desktop_double.application import module_files
from support.slicer_scene import ROOT

CMAKE = shutil.which("cmake", path=sysconfig.get_path("scripts")) or "cmake"
ENTRY = json.loads((ROOT / "VoxelFlow.json").read_text("utf-8"))
SHIPPED_FOLDERS = [ROOT / "Libs", *(file.parent for file in module_files(ROOT))]
START_SLICER = """
import pathlib, sys, pytest, slicer
from support import slicer_scene as scene
from desktop_double import application, editor
scene.application_logic()
qt_application = application.install_modules()
desktop = application.Desktop(pytest.MonkeyPatch())
with pytest.MonkeyPatch.context() as early:  # Slicer runs module files before other modules' classes exist
    for name in [name for name in vars(slicer) if name.startswith(("vtk", "qMRML"))] + ["mrmlScene", "modules"]:
        early.delattr(slicer, name)
    for name in ("SegmentEditorEffects", "SampleData", *editor.module_classes()):
        early.delitem(sys.modules, name)
    desktop.drop(pathlib.Path(sys.argv[1]))
desktop.finish_starting()
for name in desktop.modules:
    desktop.widget(name)
heavy = {"numba", "llvmlite", "scipy", "cupy", "SimpleITK", "psutil"} & set(sys.modules)
assert not heavy, heavy
desktop.modules["MaxFlowSeg"].MaxFlowSegTest().runTest()
desktop.close()
for name in ("voxelflow", "VoxelFlowSlicer", "MaxFlowSegLib", "SliceInterpLib", "PhaseFilterLib"):
    print(sys.modules[name].__file__)
"""


def run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return [path.relative_to(folder) for path in files if path.name != "CMakeLists.txt"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    stand_in = Path(__file__).with_name("cmake")
    log = run(CMAKE, "-S", ROOT, "-B", folder / "build", f"-DSlicer_DIR={stand_in}")
    run(CMAKE, "--install", folder / "build", "--prefix", folder / "Extension")
    return folder / "Extension" / "qt-scripted-modules", log


def test_every_file_is_installed_and_none_collide(built):
    manual = ["docs" / file for file in files_in(ROOT / "docs") if file.suffix != ".py"]
    assert sorted(files_in(built[0])) == sorted([*manual, *(f for folder in SHIPPED_FOLDERS for f in files_in(folder))])


def test_the_catalogue_entry_and_the_description_agree(built):
    optional = {"scm_revision", "scm_type", "build_dependencies", "build_subdirectory", "enabled", "tier"}
    assert ENTRY.keys() - optional == {"$schema", "category", "scm_url"}
    described = dict(re.findall(r"-- (\w+)=(.*)", built[1]))
    assert described["HOMEPAGE"] + ".git" == ENTRY["scm_url"]
    for key in ("ICONURL", "SCREENSHOTURLS"):
        assert (ROOT / described[key].split(f"/raw/{ENTRY['scm_revision']}/")[1]).read_bytes().startswith(b"\x89PNG")


def test_the_catalogue_can_read_the_addresses_without_running_cmake(built):
    described, text = dict(re.findall(r"-- (\w+)=(.*)", built[1])), (ROOT / "CMakeLists.txt").read_text("utf-8")
    for key in ("HOMEPAGE", "ICONURL", "SCREENSHOTURLS"):
        assert f'set(EXTENSION_{key} "{described[key]}")' in text


def test_one_command_carries_a_new_address_into_the_description(tmp_path):
    for name in ("Addresses.cmake", "CMakeLists.txt"):
        shutil.copy(ROOT / name, tmp_path)
    old, new = ENTRY["scm_url"].removesuffix(".git"), "https://moved.invalid/team/SlicerVoxelFlow"
    (tmp_path / "VoxelFlow.json").write_text(json.dumps(ENTRY | {"scm_url": f"{new}.git"}))
    run(CMAKE, "-P", tmp_path / "Addresses.cmake")
    text = (tmp_path / "CMakeLists.txt").read_text("utf-8")
    assert text.count(new) == 3
    assert text == (ROOT / "CMakeLists.txt").read_text("utf-8").replace(old, new)


@pytest.mark.parametrize("installed", [True, False], ids=["flattened install", "dropped checkout"])
def test_it_starts_without_heavy_imports_and_segments(built, installed, tmp_path):
    folder = built[0] if installed else ROOT
    variables = os.environ | {"PYTHONPATH": str(ROOT / "Testing"), "PYTHONDONTWRITEBYTECODE": "1"}
    if installed:
        del variables["NUMBA_CACHE_DIR"]  # the worker's own cache, as for a user
    sources = run(sys.executable, "-c", START_SLICER, folder, env=variables, cwd=tmp_path).splitlines()[-5:]
    assert [Path(source).is_relative_to(folder) for source in sources] == [True] * 5


def test_translated_strings_are_literals_that_slicers_tools_can_extract():
    sources = [folder / file for folder in SHIPPED_FOLDERS for file in files_in(folder) if file.suffix == ".py"]
    nodes = (node for source in sources for node in ast.walk(ast.parse(source.read_text("utf-8"))))
    texts = [node.args[0] for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "_"]
    assert len(texts) > 100
    assert [ast.unparse(text) for text in texts if not isinstance(text, ast.Constant)] == []


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    return [
        Path(line)
        for line in run(sys.executable, ROOT / "Packaging/archives.py", tmp_path_factory.mktemp("dist")).splitlines()
    ]


def test_each_archive_holds_what_cmake_installs_where_the_extensions_manager_looks(built, archives):
    assert {re.search(r"Slicer-(5\.\d+)", path.name)[1] for path in archives} == {"5.10", "5.12"}
    for path in archives:
        version = re.search(r"Slicer-(5\.\d+)", path.name)[1]
        bundle = r"Slicer\.app/Contents/Extensions-\d{5}/VoxelFlow/" * ("macos" in path.name)
        with zipfile.ZipFile(path) as archive:
            names = [re.fullmatch(rf"{path.stem}/{bundle}(.+)", name)[1] for name in archive.namelist()[1:]]
            described = archive.read(archive.namelist()[-1]).decode()
        modules = f"lib/Slicer-{version}/qt-scripted-modules/"
        assert sorted(Path(n.removeprefix(modules)) for n in names if n.startswith(modules)) == sorted(
            files_in(built[0])
        )
        assert names[-1] == f"share/Slicer-{version}/VoxelFlow.s4ext"
        assert f"description {dict(re.findall(r'-- (DESCRIPTION)=(.*)', built[1]))['DESCRIPTION']}\n" in described


def test_no_semicolon_cuts_the_description_short():
    assert not re.search(r'set\(EXTENSION_\w+ "[^"]*;', (ROOT / "CMakeLists.txt").read_text("utf-8"))
