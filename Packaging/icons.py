"""Draws the icons. Run it with `make icons`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from MaxFlowSegLib.automatic.cord_sample import STROKES
from MaxFlowSegLib.presets import BLUE, RED, YELLOW
from voxelflow.cord.options import TISSUES

ROOT = Path(__file__).resolve().parents[1]


def painted(colour: Sequence[float]) -> tuple[int, ...]:
    return tuple(int(255 * part) for part in colour)


def slices() -> Image.Image:
    """A band that bends through three acquired slices."""
    image = Image.new("RGBA", (512, 512))
    pen, heights = ImageDraw.Draw(image), np.linspace(86, 426, 100)
    pen.rounded_rectangle((8, 8, 504, 504), 80, fill=painted(BLUE))
    middles = 176 + 160 * np.sin(np.pi * (heights - 86) / 340)
    sides = [*zip(middles - 80, heights, strict=True), *zip(middles[::-1] + 80, heights[::-1], strict=True)]
    pen.polygon(sides, fill=painted(YELLOW))
    for height, middle in ((86, 176), (256, 336), (426, 176)):
        pen.line([(48, height), (464, height)], fill="white", width=16)
        pen.line([(middle - 90, height), (middle + 90, height)], fill=painted(RED), width=48)
    return image


def phase() -> Image.Image:
    """Fringes that give way to a vein."""
    y, x = np.indices((512, 512)) - 256
    fringes = (np.hypot(x + 330, y + 120) ** 2 / 65_000 % 1)[..., None]
    colours = np.where((x < 0)[..., None], BLUE + fringes * np.subtract(1, BLUE), YELLOW)
    image, outline = Image.fromarray((255 * colours).astype(np.uint8)), Image.new("L", (512, 512))
    ImageDraw.Draw(outline).rounded_rectangle((8, 8, 504, 504), 80, fill=255)
    for branch in ([(256, 290), (340, 262), (390, 170), (460, 110)], [(340, 262), (400, 330), (450, 410)]):
        ImageDraw.Draw(image).line(branch, fill=painted(RED), width=34, joint="curve")
    image.putalpha(outline)
    return image


def max_flow() -> Image.Image:
    """A stroke in a core, within its oedema."""
    image = Image.new("RGBA", (512, 512))
    pen, angles = ImageDraw.Draw(image), np.linspace(0, 2 * np.pi, 200)
    red, yellow, blue = map(painted, (RED, YELLOW, BLUE))
    pen.rounded_rectangle((8, 8, 504, 504), 80, fill=blue)
    radii = 180 * (1 + 0.15 * np.cos(3 * angles + 1))
    pen.polygon(list(zip(256 + radii * np.cos(angles), 256 + radii * np.sin(angles), strict=True)), fill=yellow)
    pen.ellipse((166, 166, 346, 346), fill=red)
    pen.line([(212, 280), (242, 232), (270, 280), (300, 232)], fill="white", width=22, joint="curve")
    return image


def cord() -> Image.Image:
    """The gray matter's butterfly."""
    image = Image.new("RGBA", (512, 512))
    pen, (white, gray) = ImageDraw.Draw(image), (painted(colour) for _name, colour in TISSUES.values())
    pen.rounded_rectangle((8, 8, 504, 504), 80, fill=painted(BLUE))
    pen.ellipse((40, 96, 472, 416), fill=white)
    for start, end, radius in STROKES:
        for x, y in np.linspace(start, end, 40):
            for side in (-1, 1):
                pen.circle((256 + side * 42 * x, 244 - 42 * y), 48 * radius, fill=gray)
    return image


ICONS = {
    "Resources/VoxelFlow.png": max_flow,
    "MaxFlowSeg/Resources/Icons/MaxFlowSeg.png": max_flow,
    "MaxFlowSeg/Resources/Icons/SpinalCord.png": cord,
    "SliceInterp/Resources/Icons/SliceInterp.png": slices,
    "PhaseFilter/Resources/Icons/PhaseFilter.png": phase,
}

if __name__ == "__main__":
    for path, draw in ICONS.items():
        draw().resize((128, 128), Image.Resampling.LANCZOS).save(ROOT / path)
