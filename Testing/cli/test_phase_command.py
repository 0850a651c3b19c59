import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from support.phase_scenes import head
from voxelflow import filter_phase
from voxelflow.cli.main import main

DATA = Path(__file__).parents[3] / "shared/data/phase"
SCENE = head(np.random.default_rng(0), shape=(3, 32, 40))
TIMES = (4, 8, 12)
ECHOES = np.array([abs(SCENE.signal) ** n * np.exp(1j * n * np.angle(SCENE.signal)) for n in (1, 2, 3)], np.complex64)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def expected():
    return filter_phase(ECHOES, spacing=SCENE.spacing, echo_times=TIMES)


def save(name, values, *, vector=False, **sidecar):
    image = sitk.GetImageFromArray(values, isVector=vector)
    image.SetSpacing((0.5, 0.5, 2, 1, 1)[: image.GetDimension()])
    image.SetOrigin((3, -4, 5, 0, 0)[: image.GetDimension()])
    sitk.WriteImage(image, name)
    if sidecar:
        Path(name.split(".")[0] + ".json").write_text(json.dumps(sidecar), "utf-8-sig")
    return name


def run(*arguments):
    return main(["phase", *map(str, arguments), "-o", "out", "--device", "cpu"])


def load(name):
    return sitk.GetArrayFromImage(sitk.ReadImage(f"out/{name}.nii.gz"))


def four_dimensions():
    return save("p.nii.gz", np.angle(ECHOES)), "-m", save("m.nii.gz", abs(ECHOES)), "--echo-times", *TIMES


def complex_values():
    return (save("c.nii", ECHOES, EchoTime=[0.004, 0.008, 0.012]),)


def real_and_imaginary():
    return save("r.nii", ECHOES.real), "--imaginary", save("i.nii", ECHOES.imag), "--echo-times", *TIMES


def slicer_sequence():
    phase, magnitude = (np.moveaxis(part(ECHOES), 0, -1) for part in (np.angle, abs))
    return save("p.nrrd", phase, vector=True), "-m", save("m.nrrd", magnitude, vector=True), "--echo-times", *TIMES


def siemens_files_with_sidecars():
    stored = np.clip(np.rint(np.angle(ECHOES) * 4096 / np.pi), -4096, 4094).astype(np.int16)
    phases = [save(f"p{n}.nii.gz", stored[n], EchoTime=TIMES[n] / 1000) for n in (2, 0, 1)]
    return *phases, "-m", *(save(f"m{n}.nii.gz", abs(ECHOES[n]), EchoTime=TIMES[n] / 1000) for n in (1, 2, 0))


def files_in_a_shells_order():
    return *(save(f"scan_e{n + 9}.nii", ECHOES[n]) for n in (1, 2, 0)), "--echo-times", *TIMES


def plainly_numbered_files_in_a_shells_order():
    return *(save(f"7T_scan{n + 9}.nii", ECHOES[n]) for n in (1, 2, 0)), "--echo-times", *TIMES


def magnitudes_without_sidecars_listed_like_their_phases():
    phases = [save(f"p{n}.nii", np.angle(ECHOES[n]), EchoTime=TIMES[n] / 1000) for n in (2, 0, 1)]
    return *phases, "-m", *(save(f"m{n}.nii", abs(ECHOES[n])) for n in (2, 0, 1))


def phases_without_sidecars_listed_like_their_magnitudes():
    magnitudes = [save(f"m{n}.nii", abs(ECHOES[n]), EchoTime=TIMES[n] / 1000) for n in (2, 0, 1)]
    return *(save(f"p{n}.nii", np.angle(ECHOES[n])) for n in (2, 0, 1)), "-m", *magnitudes


@pytest.mark.parametrize(
    "form",
    [
        phases_without_sidecars_listed_like_their_magnitudes,
        four_dimensions,
        complex_values,
        real_and_imaginary,
        slicer_sequence,
        siemens_files_with_sidecars,
        files_in_a_shells_order,
        plainly_numbered_files_in_a_shells_order,
        magnitudes_without_sidecars_listed_like_their_phases,
    ],
)
def test_every_form_of_a_scan_gives_the_same_maps(form, expected, capsys):
    assert run(*form()) == 0
    assert "Echo times: 4, 8, 12 ms" in capsys.readouterr().out
    for name in ("frequency", "swi", "mip", "mask"):
        assert abs(load(name) * 1.0 - getattr(expected, name)).mean() < 0.02
    assert abs(load("local_echo-3") - expected.local[2]).mean() < 0.002
    image = sitk.ReadImage("out/background_echo-1.nii.gz")
    assert (image.GetSpacing(), image.GetOrigin()) == ((0.5, 0.5, 2), (3, -4, 5))


@pytest.mark.parametrize("form", ["one file", "per echo", "per coil and echo"])
def test_coils_and_echoes(form, expected):
    coils = np.array([ECHOES, ECHOES * 1j])
    files = {
        "one file": lambda: [save("c.nii", coils, EchoTime=[0.004, 0.008, 0.012])],
        "per echo": lambda: [save(f"{n}.nii", coils[:, n], EchoTime=[TIMES[n] / 1000]) for n in range(3)],
        "per coil and echo": lambda: [
            save(f"{c}{n}.nii", coils[c, n], EchoTime=TIMES[n] / 1000) for c, n in np.ndindex(2, 3)
        ],
    }[form]()
    assert run(*files) == 0
    np.testing.assert_allclose(load("local_coil-2_echo-1"), expected.local[0], atol=1e-3)
    assert abs(load("frequency") - expected.frequency).mean() < 0.01


def test_a_two_dimensional_file_stays_so():
    assert run(save("p.nii", np.angle(ECHOES[2, 1]))) == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["background.nii.gz", "local.nii.gz", "mask.nii.gz"]
    assert load("local").shape == (32, 40)


@pytest.mark.parametrize("shape", [ECHOES.shape, ECHOES.shape[1:]])
def test_masks_of_three_or_four_dimensions(shape):
    assert run(*four_dimensions(), "--mask", save("mask.nii", np.broadcast_to(SCENE.mask, shape).astype(np.uint8))) == 0
    np.testing.assert_array_equal(load("mask"), SCENE.mask)


def test_phase_that_never_wraps_needs_its_period_or_a_sidecar(capsys):
    phase = SCENE.veins + np.linspace(0, 1, 40)
    assert run(save("p.nii", phase)) == 1
    assert "--period" in capsys.readouterr().err
    assert run("p.nii", "--period", 2 * np.pi) == 0
    given = load("local")
    assert run(save("p.nii", phase, Units="rad")) == 0
    np.testing.assert_array_equal(load("local"), given)


def test_a_field_maps_echo_time_is_the_difference(capsys):
    phase = save("p.nii", np.angle(ECHOES[2]), EchoTime=0.00765, EchoTime1=0.00519, EchoTime2=0.00765)
    assert run(phase, "-m", save("m.nii", abs(ECHOES[:2]))) == 0
    np.testing.assert_allclose(load("frequency"), load("local") / (2 * np.pi * 0.00246), rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: ["absent.nii"], "no such file"),
        (lambda: [save("c.nii", ECHOES), "-m", save("m.nii", abs(ECHOES[..., 1:]))], "not on the grid"),
        (lambda: [save("a.nii", ECHOES[0]), save("b.nii", ECHOES[0, 1:])], "not on the same grid"),
        (lambda: [save("c.nii", ECHOES), "--echo-times", 4, 8], "2 echo times"),
        (lambda: [save("c.nii", ECHOES[0], EchoTime="soon")], "seconds"),
        (lambda: [save("c.nii", ECHOES[0], EchoTime=20)], "seconds"),
        (lambda: [save("c.nii", ECHOES, EchoTime=0.004), "--maps", "frequency"], "needs --echo-times"),
        (lambda: [save(f"{n}_e{n % 2}.nii", ECHOES[n]) for n in range(3)], "files each"),
        (lambda: [save("c.nii", ECHOES[0])] * 2, "listed twice"),
        (lambda: [save("s_e1.nii", abs(ECHOES[0])), save("s_e1_ph.nii", np.angle(ECHOES[0]))], "apart"),
        (lambda: [save(f"{kind}.nii", ECHOES[0].real, EchoTime=0.004, ImageType=[kind]) for kind in "MP"], "apart"),
        (lambda: [save("m.nii", 900 * abs(ECHOES[0]))], "may also be the magnitude"),
        (lambda: [save("r.nii", ECHOES.real), "--imaginary", save("i.nii", ECHOES.imag[0])], "imaginary part"),
        (lambda: [save("c.nii", ECHOES[0]), "--mask", save("m.nii", np.zeros((3, 32, 40), np.uint8))], "empty"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(arguments, message, capsys):
    assert run(*arguments()) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_an_input_is_never_overwritten(capsys):
    Path("out").mkdir()
    assert run(save("out/local.nii.gz", np.angle(ECHOES[2]))) == 1
    assert "also an input" in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd"])
def test_only_our_own_maps_are_replaced(ending, capsys):
    line, mask = (save("p.nii", ECHOES[2]), "--format", ending), Path(f"out/mask.{ending}")
    Path("out").mkdir()
    own = Path(save(str(mask), SCENE.mask.astype(np.uint8))).read_bytes()
    assert (run(*line), list(Path("out").iterdir()), mask.read_bytes()) == (1, [mask], own)
    assert mask.name in capsys.readouterr().err
    mask.unlink()
    assert (run(*line, "--maps", "mask"), run(*line), run(*line, "--scale", 3)) == (0, 0, 0)
    assert not list(Path("out").glob("edited-*"))
    (edited := sitk.ReadImage(mask))[0, 0, 0] = 7
    sitk.WriteImage(edited, mask)
    own = mask.read_bytes()
    assert (run(*line), [path.read_bytes() for path in Path("out").glob("edited-*")]) == (0, [own])


def test_reading_needs_no_numba():
    check = "import sys, voxelflow.io.phase, voxelflow.phase.options; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=Path(__file__).parents[2] / "Libs", check=True)


@pytest.mark.skipif(not DATA.is_dir(), reason="the scans in ../shared/data are absent")
@pytest.mark.parametrize(
    ("case", "options", "encoding", "spread"),
    [
        ("brain_8coil_slice", [], "radians", 0.1),
        ("brain_gre_3echo", ["--echo-times", 4, 8, 12, "--period", 0.0073488], "period", 0.1),
        ("fieldmap_phasediff_siemens", ["--echo-times", 2.46], "Siemens", 0.02),
        ("kidney_b0_2echo_philips", ["--echo-times", 4.001, 6.46], "milliradians", 0.2),
        ("kidney_gre_12echo_siemens", ["--echo-times", *(4.61 * np.arange(1, 13))], "Siemens", 0.3),
    ],
)
def test_real_scans(case, options, encoding, spread, capsys):
    files = DATA / case / "phase.nii.gz", "-m", DATA / case / "magnitude.nii.gz"
    if "--period" in options:
        assert run(*files) == 1
        assert "--period" in capsys.readouterr().err
    assert run(*files, *options, "--maps", "combined", "mask", "swi") == 0
    output = capsys.readouterr()
    assert (encoding in output.out, "other slice" in output.err) == (True, False)
    local, mask, swi = load("combined"), load("mask") > 0, load("swi")
    assert 0 < np.median(abs(local[mask])) < spread
    assert swi[mask].sum() > 0.9 * swi.sum()
