"""Noticing a second pattern. The shell expands it too, and its files would be taken for scans."""

import argparse
import re
from pathlib import Path

from voxelflow.errors import InputError


def refuse_second_pattern(arguments: argparse.Namespace) -> None:
    scans = arguments.scans
    if arguments.scan_has_parts:
        lists = (arguments.magnitude, arguments.imaginary)
        others: list[Path] = next((paths for paths in lists if len(paths) > 1 and _are_paired(scans, paths)), [])
    else:
        last = vars(arguments).get("reference") or vars(arguments).get("labels") or scans[0]
        marks = {word for word in (_words(last) & _words(scans[-1])) - _words(scans[0]) if word.isalpha()}
        others = [*(scan for scan in scans if marks and marks <= _words(scan)), last]
        others = others if marks and _are_paired([scan for scan in scans if scan not in others], others) else []
    if others and not any("{" in str(path) for path in others):
        raise InputError(
            f"{others[0]} to {others[-1]} look like a second list, with a file for each scan. Give the scans alone, "
            "and one quoted pattern for the others, such as 'strokes/{name}.nii.gz' or '{folder}/strokes.nii.gz'."
        )


def _words(path: Path) -> set[str]:
    return {*re.findall(r"\d+|[^\W\d_]+", str(path).lower())}


def _are_paired(first: list[Path], second: list[Path]) -> bool:
    """Whether what tells the files of one list apart, such as a subject's number, comes back in the other."""

    def own_words(paths: list[Path]) -> set[frozenset[str]]:
        shared = set.intersection(*map(_words, paths))
        return {frozenset(_words(path) - shared) for path in paths}

    return bool(own_words(first) & own_words(second) - {frozenset()})
