"""Draws the icons and the pictures in the docs. Run it with `make pictures`."""

from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from PIL import Image, ImageDraw
from PySide6 import QtCore, QtGui
from scipy import ndimage

from desktop_double import application
from desktop_double.proxy import native
from desktop_double.user import User, Workplace
from MaxFlowSegLib.automatic.cord_sample import STROKES
from MaxFlowSegLib.presets import BLUE, RED, YELLOW
from support import slicer_scene as scene
from support.labelled_scans import organ_atlases
from voxelflow.cord.options import TISSUES

IMAGES, ZOOM = scene.ROOT / "docs" / "images", 3
COLOURS = {"Core": RED, "Oedema": YELLOW, "Background": BLUE}


def painted(colour):
    return tuple(int(255 * part) for part in colour)


def draw_slices_icon():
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
    image.resize((128, 128), Image.LANCZOS).save(scene.ROOT / "SliceInterp/Resources/Icons/SliceInterp.png")


def draw_phase_icon():
    """Fringes that give way to a vein."""
    y, x = np.indices((512, 512)) - 256
    fringes = (np.hypot(x + 330, y + 120) ** 2 / 65_000 % 1)[..., None]
    colours = np.where((x < 0)[..., None], BLUE + fringes * np.subtract(1, BLUE), YELLOW)
    image, outline = Image.fromarray((255 * colours).astype(np.uint8)), Image.new("L", (512, 512))
    ImageDraw.Draw(outline).rounded_rectangle((8, 8, 504, 504), 80, fill=255)
    for branch in ([(256, 290), (340, 262), (390, 170), (460, 110)], [(340, 262), (400, 330), (450, 410)]):
        ImageDraw.Draw(image).line(branch, fill=painted(RED), width=34, joint="curve")
    image.putalpha(outline)
    image.resize((128, 128), Image.LANCZOS).save(scene.ROOT / "PhaseFilter/Resources/Icons/PhaseFilter.png")


def draw_icon():
    image = Image.new("RGBA", (512, 512))
    pen, angles = ImageDraw.Draw(image), np.linspace(0, 2 * np.pi, 200)
    red, yellow, blue = map(painted, COLOURS.values())
    pen.rounded_rectangle((8, 8, 504, 504), 80, fill=blue)
    radii = 180 * (1 + 0.15 * np.cos(3 * angles + 1))
    pen.polygon(list(zip(256 + radii * np.cos(angles), 256 + radii * np.sin(angles), strict=True)), fill=yellow)
    pen.ellipse((166, 166, 346, 346), fill=red)
    pen.line([(212, 280), (242, 232), (270, 280), (300, 232)], fill="white", width=22, joint="curve")
    image.resize((128, 128), Image.LANCZOS).save(scene.ROOT / "MaxFlowSeg/Resources/Icons/MaxFlowSeg.png")


def draw_cord_icon():
    image = Image.new("RGBA", (512, 512))
    pen, (white, gray) = ImageDraw.Draw(image), (painted(colour) for _name, colour in TISSUES.values())
    pen.rounded_rectangle((8, 8, 504, 504), 80, fill=painted(BLUE))
    pen.ellipse((40, 96, 472, 416), fill=white)
    for *ends, radius in STROKES:
        for x, y in np.linspace(*ends, 40):
            for side in (-1, 1):
                pen.circle((256 + side * 42 * x, 244 - 42 * y), 48 * radius, fill=gray)
    image.resize((128, 128), Image.LANCZOS).save(scene.ROOT / "MaxFlowSeg/Resources/Icons/SpinalCord.png")


def overlay(volume, segmentation, names, opacity, k=20):
    def enlarged(plane):
        return plane.repeat(ZOOM, 0).repeat(ZOOM, 1)

    picture = enlarged(slicer.util.arrayFromVolume(volume)[k] / 240).clip(0, 1)[..., None] * np.ones(3)
    for name in names:
        inside = enlarged(scene.voxels(segmentation, name, volume)[k])
        picture[inside] += opacity * (COLOURS[name] - picture[inside])
        picture[inside & ~ndimage.binary_erosion(inside)] = COLOURS[name]
    return np.pad(picture, ((0, 0), (2, 2), (0, 0)), constant_values=1)


def photograph(desktop, widget, name, height=None):
    window = widget.window()
    desktop.app.processEvents()
    window.resize(470, window.sizeHint().height())
    desktop.app.processEvents()
    widget.grab(QtCore.QRect(0, 0, widget.width(), height or widget.height())).save(str(IMAGES / name))


def photograph_slices(desktop):
    module = desktop.widget("SliceInterp")
    volume, segmentation = module.logic.load_sample()
    module.logic.configure(segmentation, device="cpu")
    module.enter()
    user = User(module.panel.widget)
    user.choose("cpu")
    user.field("Volume:").pick(volume)
    user.field("Segmentation:").pick(segmentation)
    workplace = Workplace(desktop, SimpleNamespace(volume=volume, segmentation=segmentation), "Interpolate slices")
    workplace.choose("All visible segments")
    workplace.click("Initialize")
    workplace.settle()
    photograph(desktop, workplace.editor.activeEffect().frame, "slices-effect.png")
    workplace.click("Apply")
    user.click("Apply")
    desktop.wait(lambda: not module.panel.controls.active)
    photograph(desktop, user.root, "slices-panel.png")


def photograph_phase(desktop):
    from VoxelFlowSlicer.scene.sequences import items_of, shown

    def windowed(values, node):
        display = shown(node).GetDisplayNode()
        plane = (slicer.util.arrayFromVolume(values)[6] - display.GetWindowLevelMin()) / display.GetWindow()
        return np.pad(plane.clip(0, 1).repeat(2, 0).repeat(2, 1), ((0, 0), (2, 2)), constant_values=1)

    module = desktop.widget("PhaseFilter")
    phase, magnitude = module.logic.load_sample()
    module.enter()
    user = User(module.panel.widget)
    user.choose("cpu")
    user.field("Phase:").pick(phase)
    user.field("Magnitude:").pick(magnitude)
    user.click("Apply")
    desktop.wait(lambda: not module.panel.controls.active)
    photograph(desktop, user.root, "phase-panel.png")
    result = module.panel.result
    views = [windowed(items_of(node)[-1], node) for node in (phase, result.background)]
    views += [windowed(node, node) for node in (result.combined, result.mip)]
    Image.fromarray((255 * np.hstack(views)).astype(np.uint8)).save(IMAGES / "phase-maps.png")


def photograph_automatic(desktop):
    module = desktop.widget("MaxFlowSeg")
    volume, segmentation = module.logic.load_cord_sample()
    module.logic.configure_cord(segmentation, device="cpu")
    workplace = Workplace(desktop, SimpleNamespace(volume=volume, segmentation=segmentation), "Spinal cord")
    workplace.click("Initialize")
    workplace.settle()
    photograph(desktop, workplace.editor.activeEffect().frame, "cord-effect.png")
    workplace.live.cancel()

    page, (target, _truth, atlases) = module.panel.atlases, organ_atlases()
    native(module.panel.tabs).setCurrentWidget(native(page.widget))
    user = User(page.widget)
    user.choose("cpu")
    user.field("Volume:").pick(target)
    for _volume, segmentation in atlases:
        user.field("Atlases:").setCheckState(segmentation, QtCore.Qt.Checked)
    user.click("Fuse")
    desktop.wait(lambda: not page.controls.active)
    photograph(desktop, native(module.panel.tabs), "atlases-panel.png", user.root.sizeHint().height() + 30)


def main():
    draw_phase_icon()
    draw_icon()
    draw_cord_icon()
    draw_slices_icon()
    scene.application_logic()
    scene.use_present_packages(scene.scratch().name)
    application.install_modules().setFont(QtGui.QFont("DejaVu Sans", 9))
    desktop = application.Desktop(pytest.MonkeyPatch())
    desktop.drop(scene.ROOT)
    module = desktop.widget("MaxFlowSeg")
    volume, segmentation = module.logic.load_sample()
    module.logic.configure(segmentation, device="cpu")
    module.enter()
    user, live = User(module.panel.widget), module.panel.controls.live
    user.choose("Tumour core and oedema")
    user.select("Whole tumour/Core")
    user.click("Initialize")
    desktop.wait(lambda: live.current)
    views = [overlay(volume, segmentation, [], 0), overlay(volume, segmentation, COLOURS, 1)]
    views.append(overlay(volume, live.preview.node, ["Core", "Oedema"], 0.3))
    IMAGES.mkdir(parents=True, exist_ok=True)
    Image.fromarray((255 * np.hstack(views)).astype(np.uint8)).save(IMAGES / "result.png")

    editor = native(module.panel.editor.widget)
    editor.updateWidgetFromMRML()
    photograph(desktop, user.root, "panel.png")
    editor.setActiveEffectByName("Max-flow")
    effect = editor.activeEffect()
    User(effect.frame).click("Initialize")
    desktop.wait(lambda: effect.self().controls.live.current)
    photograph(desktop, effect.frame, "effect.png")
    photograph_automatic(desktop)
    photograph_slices(desktop)
    photograph_phase(desktop)
    desktop.close()


if __name__ == "__main__":
    main()
