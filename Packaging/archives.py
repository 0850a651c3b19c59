"""Builds the archives for the Extensions Manager's "Install from file": `python Packaging/archives.py FOLDER`.

They hold only Python and data, so they need no Slicer build tree, and one serves Windows and Linux alike.
"""

import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "VoxelFlow"
# By Slicer version: the revisions of its releases. On macOS an extension's folder is named after the revision.
RELEASES = {"5.10": {"5.10.0": 34045}, "5.12": {"5.12.0": 34621, "5.12.1": 34624, "5.12.2": 34625, "5.12.3": 34627}}
CMAKE = (ROOT / "CMakeLists.txt").read_text("utf-8")


def shipped() -> Iterator[tuple[Path, Path]]:
    """Each file, and its place among the installed modules, where CMake would put it."""
    for folder, base in [
        *((ROOT / name,) * 2 for name in re.findall(r"add_subdirectory\((\w+)\)", CMAKE)),
        (ROOT / "docs", ROOT),
    ]:
        for path in sorted(folder.rglob("*")):
            wanted = (".md", ".png") if base == ROOT else (".py", ".npz", ".json", ".png", ".typed")
            if path.suffix in wanted and "__pycache__" not in path.parts:
                yield path, path.relative_to(base)


def description(version: str) -> str:
    """The .s4ext file, from which the Extensions Manager takes what it lists."""
    given = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', CMAKE))
    entry = json.loads((ROOT / f"{NAME}.json").read_text("utf-8"))
    keys = ("DEPENDS", "HOMEPAGE", "CONTRIBUTORS", "ICONURL", "DESCRIPTION", "SCREENSHOTURLS")
    fields = {
        "scm": entry["scm_type"],
        "scmurl": entry["scm_url"],
        "scmrevision": version,
        "category": entry["category"],
    }
    fields |= {key.lower(): given[key] for key in keys} | {"enabled": 1}
    return "".join(f"{key} {value}\n" for key, value in fields.items())


def write(path: Path, inner: str, slicer: str, version: str) -> None:
    top = Path(path.stem, inner)  # the Extensions Manager wants a single folder at the top
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.mkdir(path.stem)
        for file, place in shipped():
            archive.write(file, top / f"lib/Slicer-{slicer}/qt-scripted-modules" / place)
        archive.write(ROOT / "LICENSE.txt", top / f"share/Slicer-{slicer}/LICENSE.txt")
        archive.writestr((top / f"share/Slicer-{slicer}/{NAME}.s4ext").as_posix(), description(version))


def main(folder: Path) -> None:
    version = re.findall(r'__version__ = "(.*)"', (ROOT / "Libs/voxelflow/__init__.py").read_text("utf-8"))[0]
    folder.mkdir(parents=True, exist_ok=True)
    for slicer, releases in RELEASES.items():
        layouts = {f"{slicer}-windows-linux": ""}
        for release, revision in releases.items():
            layouts[f"{release}-macos"] = f"Slicer.app/Contents/Extensions-{revision}/{NAME}"
        for target, inner in layouts.items():
            write(path := folder / f"{NAME}-{version}-Slicer-{target}.zip", inner, slicer, version)
            print(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
