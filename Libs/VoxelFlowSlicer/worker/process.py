"""Starting Slicer's Python as a child that ends with its parent."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO


def launch(
    arguments: Sequence[str | Path], log: Path, variables: dict[str, str], *, replies: bool
) -> "subprocess.Popen[bytes]":
    """Run `main.py`. Closing the child's input ends it."""
    hidden = None
    if sys.platform == "win32":
        hidden = subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESHOWWINDOW, wShowWindow=subprocess.SW_HIDE)
    with log.open("wb") as file:
        output: int | IO[bytes] = subprocess.PIPE if replies else file
        return subprocess.Popen(
            [sys.executable, Path(__file__).with_name("main.py"), *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=file,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"} | variables,
            startupinfo=hidden,
        )


def release(process: "subprocess.Popen[bytes]") -> None:
    for pipe in (process.stdin, process.stdout):
        if pipe is not None:
            pipe.close()


def lines(log: Path, start: str = "") -> list[str]:
    try:
        text = log.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    return [line.strip() for line in text.splitlines() if line.strip() and line.startswith(start)]


def last_line(log: Path, start: str = "") -> str:
    return next(reversed(lines(log, start)), "")
