import csv
import json
import multiprocessing
import os
import socket
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from support.atlases import organs
from support.scenes import two_organs
from voxelflow import segment
from voxelflow.cli.cohort import workers
from voxelflow.cli.cohort.cases import cases_of, read_record
from voxelflow.cli.main import main, parser

SCENE = two_organs()
SUBJECTS = ("a/=sub 1", "a/sub-2", "b/sub-2")
SCANS = [f"{subject}/image.nii.gz" for subject in SUBJECTS]
FOLDERS = ["a_=sub 1_image", "a_sub-2_image", "b_sub-2_image"]


@pytest.fixture(autouse=True)
def _cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n, subject in enumerate(SUBJECTS):
        Path(subject).mkdir(parents=True)
        for name, array in (("image.nii.gz", SCENE.image), ("image_seeds.nrrd", SCENE.seeds)):
            image = sitk.GetImageFromArray(array)
            image.SetSpacing([n + 1] * 3)
            sitk.WriteImage(image, f"{subject}/{name}")


@pytest.fixture
def worked_on(monkeypatch):
    """Cases run in this process, which is quicker, and are listed here."""
    scans = []

    def run_here(cases, _):
        for case in cases:
            scans.append(case.scan.parent.name)
            workers.run_case(case)
            yield case

    monkeypatch.setattr(workers, "in_processes", run_here)
    return scans


def run(*extra, scans=SCANS):
    return main(["segment", *scans, "{folder}/{name}_seeds.nrrd", "-o", "out", *extra])


def summary():
    with Path("out/summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_each_scan_has_its_own_result():
    for n, folder in enumerate(FOLDERS):
        expected = segment(SCENE.image, SCENE.seeds, spacing=[n + 1] * 3).labels
        assert (sitk.GetArrayFromImage(sitk.ReadImage(f"out/{folder}/labels.seg.nrrd")) != expected).sum() <= 2
        row = next(row for row in summary() if SUBJECTS[n] in row["scan"] and row["label"] == "1")
        assert float(row["volume_ml"]) == pytest.approx((expected == 1).sum() * (n + 1) ** 3 / 1000, rel=0.01)


def test_jobs_share_out_scans_with_equal_names_and_a_bad_one_stops_nothing(capsys):
    Path("broken.nii.gz").write_text("no image")
    assert run("--jobs", "2", "--preview", "look.png", scans=["broken.nii.gz", *SCANS]) == 1
    assert "3 done, 0 already done, 1 failed" in capsys.readouterr().err
    assert_each_scan_has_its_own_result()
    assert all(Path("out", folder, "look.png").exists() for folder in FOLDERS)
    assert ["damaged" in row["message"] for row in summary() if row["status"] == "failed"] == [True]


def test_a_rerun_repeats_only_what_changed(worked_on):
    def repeated(*extra, scans=SCANS):
        worked_on.clear()
        assert run(*extra, scans=scans) == 0
        return worked_on

    assert len(repeated()) == 3
    assert repeated("--jobs", "3", "--quiet", scans=SCANS[::-1]) == []
    os.utime("a/=sub 1/image_seeds.nrrd", (1, 1))
    assert repeated() == ["=sub 1"]
    Path("out/b_sub-2_image/labels.seg.nrrd").unlink()
    assert repeated(scans=SCANS[2:]) == ["sub-2"]
    assert_each_scan_has_its_own_result()
    assert len(repeated("--smoothness", "2")) == 3


def test_a_folder_of_the_users_is_never_taken(worked_on):
    Path("out/image").mkdir(parents=True)
    Path("out/image/labels.seg.nrrd").write_text("mine")
    assert run(scans=SCANS[:1]) == 0
    assert Path("out/image/labels.seg.nrrd").read_text("utf-8") == "mine"
    assert summary()[0]["folder"] == "image-2"


def test_a_table_of_the_users_is_never_replaced(capsys):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("subject,age")
    assert run() == 1
    assert "not a table that VoxelFlow wrote" in capsys.readouterr().err
    assert Path("out/summary.csv").read_text("utf-8") == "subject,age"


def test_a_corrected_result_outlasts_reruns(worked_on):
    result, notes = Path("out/image/labels.seg.nrrd"), Path("out/image/notes.txt")
    assert run(scans=SCANS[:1]) == 0
    notes.write_text("mine")
    assert run("--smoothness", "2", scans=SCANS[:1]) == 0
    assert run("--mask", "absent.nrrd", scans=SCANS[:1]) == 1
    result.write_text("corrected")
    assert run(scans=SCANS[:1]) == 0
    [kept] = result.parent.glob("edited-*")
    assert (kept.read_text("utf-8"), kept.name in summary()[0]["message"]) == ("corrected", True)
    kept.unlink()
    notes.unlink()
    assert (run(scans=SCANS[:1]), len(worked_on)) == (0, 4)


def test_a_file_put_in_the_place_of_a_missing_result_is_kept(worked_on):
    assert run("--mask", "absent.nrrd", scans=SCANS[:1]) == 1
    Path("out/image/labels.seg.nrrd").write_text("drawn by hand")
    assert run(scans=SCANS[:1]) == 0
    assert [path.read_bytes() for path in Path("out/image").glob("edited-*")] == [b"drawn by hand"]


@pytest.mark.parametrize("edit", [lambda table: table + b"excluded", lambda table: table.replace(b",", b";")])
def test_an_edited_summary_is_kept_and_an_unedited_one_is_not(edit, worked_on, capsys):
    assert (run(scans=SCANS[:1]), run(scans=SCANS[:2]), list(Path("out").glob("edited-*"))) == (0, 0, [])
    Path("out/summary.csv").write_bytes(edited := edit(Path("out/summary.csv").read_bytes()))
    assert run() == 0
    [kept] = Path("out").glob("edited-*")
    assert (kept.read_bytes(), kept.name in capsys.readouterr().err) == (edited, True)
    assert len({row["scan"] for row in summary()}) == 3


def test_an_input_of_the_same_size_and_date_but_other_content_repeats_its_scan(worked_on):
    for value in (1, 5):
        seeds = np.where(SCENE.seeds == 1, value, SCENE.seeds).astype(np.uint8)
        sitk.WriteImage(sitk.GetImageFromArray(seeds), path := "a/=sub 1/image_seeds.nrrd")
        os.utime(path, (1, 1))
        assert run(scans=SCANS[:1]) == 0
        assert str(value) in [row["label"] for row in summary()]


@pytest.mark.parametrize("change", [{"scan": None}, {"command": [1]}, {"files": [[]]}, {"checksums": 3}, {"format": 2}])
def test_a_damaged_record_is_named(change, worked_on, capsys):
    assert run(scans=SCANS[:1]) == 0
    record = Path("out/image/voxelflow.json")
    record.write_text(json.dumps(json.loads(record.read_bytes()) | change))
    assert run(scans=SCANS[:1]) == 1
    assert "voxelflow.json is damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        ("segment scans/a.nii scans/b.nii strokes/a.nii strokes/b.nii", True),
        ("segment scans/a.nii scans/b.nii scans/c.nii strokes/a.nii strokes/c.nii", True),
        ("refine img01.nii img02.nii seg01.nrrd seg02.nrrd", True),
        ("combine s1/t1.nii s2/t1.nii s1/roi.nii s2/roi.nii", True),
        ("compare a_auto.nii b_auto.nii a_manual.nii b_manual.nii", True),
        ("phase s1/p.nii s2/p.nii --each -m s1/m.nii s2/m.nii", True),
        ("segment a.nii b.nii c.nii seeds.nii", False),
        ("segment ann/t1.nii bob/t1.nii bob/seeds.nii", False),
        ("compare rater1/a.nii rater2/a.nii rater3/a.nii", False),
        ("phase s1/p.nii s2/p.nii --each -m {folder}/m1.nii {folder}/m2.nii", False),
    ],
)
def test_a_second_expanded_pattern_is_refused_and_a_shared_file_is_not(line, refused, worked_on, capsys):
    assert main([*line.split(), "-o", "out"]) == 1
    assert ("second list" in capsys.readouterr().err, Path("out").exists()) == (refused, not refused)


def test_a_study_that_moved_with_its_results_is_not_repeated(worked_on, monkeypatch):
    assert run() == 0
    Path("moved").mkdir()
    for name in ("a", "b", "out"):
        Path(name).rename(f"moved/{name}")
    monkeypatch.chdir("moved")
    assert (run(), len(worked_on)) == (0, 3)
    assert {row["scan"] for row in summary()} == {str(Path(scan).absolute()) for scan in SCANS}


def test_a_changed_sidecar_repeats_its_scan(worked_on):
    assert run() == 0
    Path("a/=sub 1/image.json").write_text("{}")
    assert (run(), worked_on[3:]) == (0, ["=sub 1"])


def test_results_among_the_scans_are_not_taken_for_scans(worked_on):
    for _ in range(2):
        assert main(["interpolate", "a/*/image.nii.gz", "-o", "a"]) == 0
    assert (len(list(Path("a").glob("*/image.nii.gz"))), len(worked_on)) == (4, 2)


def test_results_among_the_atlases_are_not_taken_for_atlases(worked_on):
    image, labels = organs()
    Path("library/one").mkdir(parents=True)
    for name, array in (("scan", image), ("library/one/image", image), ("library/one/labels", labels)):
        sitk.WriteImage(sitk.GetImageFromArray(array), f"{name}.nrrd")
    line = "fuse scan.nrrd --atlases library --registration none -o library/v1.2 --jobs 1 --output-name {name}.nii"
    assert (main(line.split()), main(line.split()), len(worked_on)) == (0, 0, 1)
    assert Path("library/v1.2/scan/scan.nii").exists()


def test_an_interruption_ends_the_processes():
    cases = cases_of(parser().parse_args(["interpolate", *SCANS[:2], "-o", "out"]))
    cases[0].arguments.run, cases[1].arguments.run = "support.crashing:hang", "builtins:repr"
    ended = workers.in_processes(cases, 2)
    assert next(ended) is cases[1]
    ended.close()
    assert not multiprocessing.active_children()
    assert read_record(cases[0].folder)["status"] != "done"


def test_notes_go_into_the_table(worked_on, capsys):
    assert main(["interpolate", *SCANS[:2], "-o", "out", "--output-name", "same.nrrd"]) == 0
    assert ["none was added" in row["message"] for row in summary()] == [True, True]
    assert Path("out/sub-2_image/same.nrrd").exists()
    assert summary()[0]["folder"] == "'=sub 1_image"
    assert run() == 1
    assert "results of 'voxelflow interpolate'" in capsys.readouterr().err


def test_phase_files_are_separate_scans_only_on_request(worked_on):
    for name in ("p1.nrrd", "p2.nrrd"):
        sitk.WriteImage(sitk.GetImageFromArray(np.angle(np.exp(0.4j * np.indices((24, 24)).sum(0)))), name)
    assert main(["phase", "p1.nrrd", "p2.nrrd", "-o", "out", "--each", "--maps", "local", "--period", "6.283"]) == 0
    assert sorted(map(str, Path("out").glob("*/*.gz"))) == ["out/p1/local.nii.gz", "out/p2/local.nii.gz"]


def test_a_crashed_process_costs_one_scan():
    cases = cases_of(parser().parse_args(["interpolate", *SCANS[:2], "-o", "out"]))
    cases[0].arguments.run, cases[1].arguments.run = "support.crashing:run", "builtins:repr"
    assert [read_record(case.folder)["status"] for case in workers.in_processes(cases, 1)] == ["failed", "done"]
    assert "abruptly" in read_record(cases[0].folder)["message"]
    assert not multiprocessing.active_children()


def test_a_dask_cluster_gives_the_same_and_outlives_a_crash():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        assert run("--scheduler", cluster.scheduler_address) == 0
        cases = cases_of(parser().parse_args(["interpolate", *SCANS[:2], "-o", "other"]))
        cases[0].arguments.run, cases[1].arguments.run = "support.crashing:run", "builtins:repr"
        assert len(list(workers.on_cluster(cases, cluster.scheduler_address))) == 2
    assert [read_record(case.folder)["status"] for case in cases] == ["failed", "done"]
    assert_each_scan_has_its_own_result()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, capsys):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        assert run("--scheduler", f"tcp://127.0.0.1:{own.getsockname()[1]}") == 1
    assert "Cannot reach a Dask scheduler" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["-o", "out.nrrd"], "must name a folder"),
        (["--jobs", "0"], "from 1"),
        (["--preview", "../look.png"], "plain file name"),
        (["--preview", "{folder}.png"], "plain file name"),
        (["--smoothness", "-1"], "smoothness"),
    ],
)
def test_mistakes_are_refused_before_anything_is_made(extra, message, capsys):
    assert run(*extra) == 1
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["a", "b"]
