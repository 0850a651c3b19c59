"""PhaseFilter's console calls, on Slicer's real nodes and with the real worker."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import slicer

from PhaseFilterLib import sample
from PhaseFilterLib.scan import Scan
from PhaseFilterLib.settings import Origin
from support import slicer_scene as scene
from support.phase_scenes import wrap
from voxelflow import InputError
from VoxelFlowSlicer.errors import WorkerError
from VoxelFlowSlicer.scene.grid import Grid
from VoxelFlowSlicer.scene.sequences import SEQUENCE, browser_of, items_of, shown

CROP = np.s_[..., 4:8, 40:88, 8:80]  # with an edge of the head
SIGNAL, VEINS, HEAD = sample.signal()[CROP], sample.veins()[CROP], sample.head()[CROP]
PHASE, MAGNITUDE = np.angle(SIGNAL).astype(np.float32), abs(SIGNAL).astype(np.float32)
TIMES = sample.ECHO_TIMES
POSE = scene.pose((20, -10, 35), (5, -7, 9), sample.SPACING[::-1])


def array(node):
    return np.array([*map(array, items_of(node))]) if node.IsA(SEQUENCE) else slicer.util.arrayFromVolume(node)


def volume(values, matrix=POSE, kind="ScalarVolume"):
    return slicer.util.addVolumeFromArray(values, matrix, "scan", f"vtkMRML{kind}Node")


def sequence(frames):
    """As a user builds one, without a browser."""
    node = scene.add_node("Sequence", "echoes")
    for number, values in enumerate(frames):
        node.SetDataNodeAtValue(item := volume(values), str(number))
        slicer.mrmlScene.RemoveNode(item)
    return node


def save(name, values, **sidecar):
    image, lps = sitk.GetImageFromArray(values, isVector=False), np.diag([-1, -1, 1, 1]) @ POSE
    direction, further = np.eye(values.ndim), values.ndim - 3
    direction[:3, :3] = lps[:3, :3] / sample.SPACING[::-1]
    image.SetDirection(direction.ravel())
    image.SetSpacing([*sample.SPACING[::-1], *[1] * further])
    image.SetOrigin([*lps[:3, 3], *[0] * further])
    sitk.WriteImage(image, name)
    if sidecar:
        Path(name.split(".")[0] + ".json").write_text(json.dumps(sidecar))
    return name


def per_echo(part, values):
    return [save(f"{part}_{name}.nii.gz", values[n], EchoTime=TIMES[n] / 1000) for n, name in enumerate("cab")][::-1]


def error(frequency):
    """As a share of the veins' own, so 1 for an empty map."""
    return np.linalg.norm((frequency - VEINS)[HEAD]) / np.linalg.norm(VEINS)


def window(node):
    display = shown(node).GetDisplayNode()
    assert not display.GetAutoWindowLevel()
    return display.GetWindowLevelMin(), display.GetWindowLevelMax()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_map_lies_on_the_scan_and_has_a_window(phases):
    phase, magnitude = phases.load(per_echo("phase", PHASE)), phases.load(per_echo("mag", MAGNITUDE))
    scene.move(shown(phase), scene.pose((0, 30, 0), (1, 2, 3)))
    shown(magnitude).SetAndObserveTransformNodeID(shown(phase).GetTransformNodeID())
    steps = []
    result = phases.filter(phase, magnitude, progress=steps.append)
    assert (steps == sorted(steps), len(steps) > 0) == (True, True)
    assert error(array(result.frequency)) < 0.25
    assert abs(wrap(array(result.local) + array(result.background) - PHASE))[:, HEAD].max() < 1e-4
    assert scene.dice(array(result.mask) > 0, HEAD) > 0.98
    assert array(result.swi)[VEINS > 7].mean() < 0.5 * array(result.swi)[HEAD].mean()
    assert (array(result.mip) <= array(result.swi)).all()
    assert (array(phase) == PHASE).all()
    for name in ("background", "local", "combined", "frequency", "swi", "mip", "mask"):
        grid = Grid(shown(getattr(result, name)))
        assert (grid.matrix, grid.parent) == (pytest.approx(POSE, abs=1e-4), shown(phase).GetParentTransformNode())
    browser_of(result.local).SetSelectedItemNumber(2)
    assert (array(shown(result.background)) == array(result.background)[2]).all()
    assert window(result.background) == pytest.approx((-np.pi, np.pi))
    assert (sum(window(result.frequency)), window(result.frequency)[1]) == (
        0,
        pytest.approx(np.percentile(VEINS[HEAD], 97), rel=0.2),
    )
    assert window(result.swi) == pytest.approx((0, 600), abs=80)


def four_dimensions(logic):
    return logic.load(save("p.nii", PHASE)), logic.load(save("m.nii", MAGNITUDE)), {"echo_times": TIMES}


def five_dimensions(logic):
    coils = np.array([SIGNAL, SIGNAL * 1j], np.complex64)
    masks = logic.load(save("mask.nii", np.broadcast_to(HEAD, coils.shape).astype(np.uint8)))
    return logic.load(save("c.nii", coils, EchoTime=[time / 1000 for time in TIMES])), None, {"mask": masks}


def lists_of_volumes(logic):
    return [*map(logic.load, per_echo("phase", PHASE))], [*map(volume, MAGNITUDE[::-1])], {}


def proxies(logic):
    return shown(logic.load(per_echo("phase", PHASE))), shown(logic.load(save("m.nii", MAGNITUDE))), {}


def dicom_sequence(logic):
    phase = sequence(PHASE)
    phase.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagName", "EchoTime")
    phase.SetAttribute("MultiVolume.FrameLabels", "7.0,14.0,21.0")
    return phase, sequence(MAGNITUDE), {}


def components(logic):
    return volume(np.moveaxis(PHASE, 0, 3), kind="VectorVolume"), volume(MAGNITUDE[0]), {"echo_times": np.array(TIMES)}


def real_and_imaginary(logic):
    return sequence(SIGNAL.real), None, {"imaginary": logic.load(per_echo("imag", SIGNAL.imag))}


def opposite_sign(logic):
    return sequence(-PHASE), sequence(MAGNITUDE), {"echo_times": TIMES, "flip_sign": True}


@pytest.mark.parametrize(
    "form",
    [
        four_dimensions,
        five_dimensions,
        lists_of_volumes,
        proxies,
        dicom_sequence,
        components,
        real_and_imaginary,
        opposite_sign,
    ],
)
def test_every_form_of_a_scan_gives_its_veins(phases, form):
    phase, magnitude, keywords = form(phases)
    result = phases.filter(phase, magnitude, **keywords)
    assert error(array(result.frequency)) < 0.25
    assert re.search("3 echoes at (7, 14, 21|21, 14, 7) ms", result.notes[0])
    assert ("from 2 coils" in result.notes[0]) == (form is five_dimensions)
    assert (array(result.swi).shape, abs(array(result.local)[:, HEAD]).mean() < 0.1) == (HEAD.shape, True)


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("Siemens, 0 to 4095", ((PHASE[2] / np.pi + 1) * 2048).astype(np.uint16)),
        ("Siemens, -4096 to 4094", 2 * np.floor(PHASE[2] / np.pi * 2048).astype(np.int16)),
        ("milliradians", PHASE[2] * 1000),
    ],
)
def test_scanner_encodings_are_named_and_give_the_same_phase(phases, name, stored):
    magnitude = volume(MAGNITUDE[2])
    expected, result = (phases.filter(volume(values), magnitude) for values in (PHASE[2], stored))
    assert (name in result.encoding, result.local is result.combined, result.frequency) == (True, True, None)
    assert abs(array(result.local) - array(expected.local)).mean() < 0.003


def test_a_range_that_fits_nothing_needs_a_period_or_a_sidecar(phases):
    gentle = volume(VEINS / 10)
    with pytest.raises(InputError, match="Set the option period to"):
        phases.describe(gentle)
    assert phases.describe(gentle, period=2) == "a period of 2; no echo time"
    assert phases.describe(phases.load(save("p.nii", VEINS / 10, Units="rad"))).startswith("radians")
    slicer.util.updateVolumeFromArray(gentle, np.degrees(PHASE[2]))
    assert phases.describe(gentle, echo_times=21) == "degrees, -180 to 180; one echo at 21 ms"


def test_slices_that_alternate_by_pi_are_reported(phases):
    shifted = wrap(PHASE[2] + np.pi * (np.arange(4) % 2)[:, None, None])
    result = phases.filter(volume(shifted), volume(MAGNITUDE[2]), echo_times=[21])
    assert ("Every other slice" in result.notes[1], error(array(result.frequency)) < 0.3) == (True, True)


@pytest.mark.parametrize("fill", [np.nan, 0])
def test_nan_and_zero_fill_are_no_data_and_runs_repeat(phases, fill):
    phase = phases.load(save("p.nii.gz", np.where(HEAD, PHASE[2], np.float32(fill))))
    first, second = (phases.filter(phase) for _ in range(2))
    assert (first.swi, scene.dice(array(first.mask) > 0, HEAD) > 0.99) == (None, True)
    assert (array(first.local) == array(second.local)).all()
    assert not array(first.local)[array(first.mask) == 0].any()


def test_a_left_handed_file_matches_what_slicer_loads(phases):
    image = sitk.ReadImage(save("p.nii", PHASE[0]))[:, :, ::-1]
    sitk.WriteImage(image, "left.nii")
    ours, own = phases.load("left.nii"), slicer.modules.volumes.logic().AddArchetypeVolume("left.nii", "own")
    assert (Grid(own).matches(Grid(ours)), (array(own) == array(ours)).all()) == (True, True)


@pytest.mark.parametrize("coils", [1, 2])
@pytest.mark.parametrize("described", ["phase", "mag"])
def test_files_without_sidecars_pair_with_those_listed_beside_them(phases, described, coils):
    def files(part, values):
        sidecars = [{"EchoTime": time / 1000} if part == described else {} for time in TIMES]
        return [save(f"{part}_{name}.nii", values[n], **sidecars[n]) for name, n in zip("abc", (1, 2, 0), strict=True)]

    phase, magnitude = (np.stack([part] * coils, 1).squeeze() for part in (PHASE, MAGNITUDE))
    unordered = iter(files("mag", magnitude)[::-1])  # as from a glob
    scan = Scan(phases.load(files("phase", phase)), phases.load(unordered))
    echoes = [TIMES.index(time) for time in scan.echo_times]
    assert (scan.phase.values() == PHASE[echoes]).all()
    assert (scan.magnitude.values() == MAGNITUDE[echoes]).all()


def test_a_two_dimensional_file(phases):
    image = sitk.GetImageFromArray(SIGNAL[2, 2].astype(np.complex64))
    image.SetSpacing(sample.SPACING[1:])
    sitk.WriteImage(image, "slice.nii")
    local = array(phases.filter(phases.load("slice.nii"), maps=["local"]).local)
    assert np.corrcoef(local[0][HEAD[2]], VEINS[2][HEAD[2]])[0, 1] > 0.9


@pytest.mark.parametrize("kind", ["label map", "cropped", "segmentation"])
def test_a_given_mask_is_the_one_used(phases, kind):
    phase, inside = volume(PHASE[2]), np.zeros(HEAD.shape, np.uint8)
    inside[1:, 10:30, 30:] = 1
    if kind == "segmentation":
        mask = scene.segmentation_of(phase, shown=inside, hidden=1 - inside)
        mask.GetDisplayNode().SetSegmentVisibility("hidden", False)
    elif kind == "cropped":
        mask = volume(inside[1:, 10:30, 30:], POSE @ scene.pose((0, 0, 0), (30, 10, 1)))
    else:
        mask = volume(inside, kind="LabelMapVolume")
    assert (array(phases.filter(phase, mask=mask, maps="mask").mask) == inside).all()


def with_origin(node, text):
    node.SetAttribute(Origin.ATTRIBUTE, text)
    return node


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"phase": None}, "Choose the phase"),
        (lambda: {"phase": PHASE}, "Choose the phase"),
        (lambda: {"phase": scene.add_node("ScalarVolume")}, "no voxels"),
        (lambda: {"phase": sequence([])}, "holds no volumes"),
        (lambda: {"phase": sequence([PHASE[0], PHASE[1, :2]])}, "not on one grid"),
        (lambda: {"phase": [sequence(PHASE), sequence(PHASE)]}, "one sequence or a list"),
        (lambda: {"phase": volume(PHASE[0] * np.nan)}, "holds no data"),
        (lambda: {"phase": with_origin(sequence(PHASE), '{"version": 2}')}, "update VoxelFlow"),
        (lambda: {"phase": with_origin(sequence(PHASE), '{"version": 1, "coils": 2}')}, "no longer fit"),
        (lambda: {"magnitude": volume(MAGNITUDE[0, :2])}, r"size \(72, 48, 2\), is not on the grid"),
        (lambda: {"magnitude": volume(MAGNITUDE[0], np.eye(4))}, "not on the grid"),
        (lambda: {"magnitude": sequence(MAGNITUDE[:2])}, r"shape \(2, 4, 48, 72\)"),
        (lambda: {"magnitude": sequence(PHASE)}, "is it a phase"),
        (lambda: dict.fromkeys(("phase", "magnitude"), volume(PHASE[2])), "is both"),
        (lambda: {"imaginary": volume(PHASE[0])}, "3 volumes and the imaginary part 1"),
        (lambda: {"mask": volume(np.zeros(HEAD.shape))}, "mask is empty"),
        (lambda: {"echo_times": [4, 8]}, "2 echo times for 3 echoes"),
        (lambda: {"echo_times": "soon"}, "must be numbers"),
        (lambda: {"echo_times": [0.004, 0.008, 0.012]}, "seconds"),
        (lambda: {"maps": ["swi"]}, "need a magnitude"),
        (lambda: {"maps": ["frequency"]}, "needs echo times"),
        (lambda: {"maps": ["qsm"]}, "choose from"),
        (lambda: {"smoothness": 2}, "no option"),
    ],
)
def test_bad_input_names_its_cause_and_adds_nothing(phases, arguments, message):
    keywords = {"phase": sequence(PHASE)} | arguments()
    before = scene.node_ids()
    with pytest.raises(InputError, match=message):
        phases.filter(**keywords)
    assert scene.node_ids() == before


def test_bad_files_name_their_cause_and_add_nothing(phases):
    Path("short.nii").write_bytes(Path(save("p.nii", PHASE)).read_bytes()[:5000])
    before = scene.node_ids()
    for files, message in [("short.nii", "cut short"), ("absent.nii", "no such file"), ([], "Give the path")]:
        with pytest.raises(InputError, match=message):
            phases.load(files)
    assert scene.node_ids() == before
    with pytest.raises(InputError, match="give volumes from one scan"):
        phases.filter(phases.load(per_echo("p", PHASE)), phases.load(save("m.nii", MAGNITUDE, EchoTime=[0.1] * 3)))


def test_browsing_during_a_run_is_harmless_but_an_edit_drops_the_result(phases):
    phase = phases.load(per_echo("phase", PHASE))
    result = phases.filter(shown(phase), progress=lambda _: browser_of(phase).SelectNextItem())
    assert error(array(result.frequency)) < 0.3
    before = scene.node_ids()
    with pytest.raises(WorkerError, match="scene changed"):
        phases.filter(phase, progress=lambda _: slicer.util.updateVolumeFromArray(items_of(phase)[1], PHASE[0]))
    assert scene.node_ids() == before


def test_loaded_scans_and_maps_go_with_the_scene(phases, tmp_path):
    phase = five_dimensions(phases)[0]
    result = phases.filter(phase)
    names, expected, levels = (phase.GetName(), result.local.GetName()), array(result.local), window(result.local)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    phase, local = map(slicer.mrmlScene.GetFirstNodeByName, names)
    assert ((array(local) == expected).all(), window(local)) == (True, pytest.approx(levels, rel=1e-4))
    again = phases.filter(phase)
    assert (again.notes, abs(array(again.local) - expected).mean() < 1e-4) == (result.notes, True)


@pytest.mark.parametrize(
    ("case", "keywords", "reading", "spread"),
    [
        ("brain_8coil_slice", {}, "radians.*8 volumes", 0.1),
        ("brain_gre_3echo", {"echo_times": [4, 8, 12], "period": 0.0073488}, "period.*3 echoes", 0.1),
        ("fieldmap_phasediff_siemens", {"echo_times": [2.46]}, "Siemens.*one echo", 0.02),
        ("kidney_b0_2echo_philips", {"echo_times": [4.001, 6.46]}, "milliradians.*2 echoes", 0.2),
        ("kidney_gre_12echo_siemens", {"echo_times": 4.61 * np.arange(1, 13)}, "Siemens.*12 echoes", 0.3),
    ],
)
def test_real_scans(phases, shared_data, case, keywords, reading, spread):
    phase, magnitude = (phases.load(shared_data / "phase" / case / f"{name}.nii.gz") for name in ("phase", "magnitude"))
    if "period" in keywords:
        with pytest.raises(InputError, match="option period"):
            phases.filter(phase, magnitude)
    result = phases.filter(phase, magnitude, **keywords)
    assert re.search(reading, result.notes[0])
    local, mask, swi = array(result.combined), array(result.mask) > 0, array(result.swi)
    assert 0 < np.median(abs(local[mask])) < spread
    assert swi[mask].sum() > 0.9 * swi.sum()
    if not phase.IsA(SEQUENCE):  # Slicer can read this one itself
        own = slicer.modules.volumes.logic().AddArchetypeVolume(str(shared_data / "phase" / case / "phase.nii.gz"), "p")
        assert (Grid(own).matches(Grid(phase)), (array(own) == array(phase)).all()) == (True, True)


def test_the_examples_in_the_manual_run(desktop):
    for part, values in (("phase", PHASE), ("mag", MAGNITUDE)):
        for n, time in enumerate(TIMES):
            save(f"sub-01_echo-{n + 1}_part-{part}_MEGRE.nii.gz", values[n], EchoTime=time / 1000)
    names = {"slicer": slicer}
    for example in re.findall(r"```python\n(.*?)```", (scene.ROOT / "docs/slicer-phase.md").read_text("utf-8"), re.S):
        exec(example, names)
    assert error(names["hertz"]) < 0.25
