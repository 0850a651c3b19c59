import types

import pytest
import slicer

from support import slicer_scene as scene
from VoxelFlowSlicer.scene.nodes import singleton


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    scene.application_logic()
    folder = tmp_path_factory.mktemp("home")
    scene.use_present_packages(folder)
    return folder


@pytest.fixture(autouse=True)
def empty_scene(home, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # workers use the CPU on every machine
    slicer.mrmlScene.Clear(0)
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentEditorNode"):
        slicer.mrmlScene.RemoveNode(node)
    singleton("vtkMRMLSliceCompositeNode", "Red")  # the application always has views, and modules open on them
    slicer.mrmlScene.GetSubjectHierarchyNode()


@pytest.fixture
def logic():
    from MaxFlowSegLib.logic import MaxFlowSegLogic

    return MaxFlowSegLogic()


@pytest.fixture
def case(logic):
    """The sample, with strokes in Core, Oedema and Background."""
    from MaxFlowSegLib import sample

    return sample_case(*logic.load_sample(), truth=sample.truth(), strokes=sample.strokes())


def sample_case(volume, segmentation, **arrays):
    return types.SimpleNamespace(
        **arrays,
        volume=volume,
        segmentation=segmentation,
        nodes=(volume, segmentation),
        voxels=lambda name, node=segmentation: scene.voxels(node, name, volume),
        contents=lambda: scene.contents(segmentation, volume),
    )


@pytest.fixture
def slices():
    from SliceInterpLib.logic import SliceInterpLogic

    return SliceInterpLogic()


@pytest.fixture
def thick(slices):
    """The thick-slice sample, with Organ and Vessel drawn on every third slice."""
    from SliceInterpLib import sample

    return sample_case(*slices.load_sample(), truth=sample.truth(), drawn=sample.drawn())


@pytest.fixture
def phases():
    from PhaseFilterLib.logic import PhaseFilterLogic

    return PhaseFilterLogic()


@pytest.fixture
def editor(case):
    return scene.editor_logic(case.segmentation, case.volume)


@pytest.fixture
def errors():
    return []


@pytest.fixture
def live(logic, errors):
    from MaxFlowSegLib.computation import MaxFlow
    from VoxelFlowSlicer.live import LivePreview

    preview = LivePreview(logic.worker, MaxFlow, errors.append)
    yield preview
    preview.cancel()


@pytest.fixture(scope="session")
def qt_application():
    from desktop_double.application import install_modules

    return install_modules()


@pytest.fixture
def desktop(qt_application, monkeypatch):
    from desktop_double.application import Desktop

    application = Desktop(monkeypatch)
    application.drop(scene.ROOT)
    application.finish_starting()
    yield application
    application.close()


@pytest.fixture
def shared_data():
    folder = scene.ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the scans in ../shared/data, which are not part of the repository")
    return folder


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """Nothing is installed, and pip sees only the wheels put in this folder."""
    from VoxelFlowSlicer.worker import install
    from VoxelFlowSlicer.worker.client import shared_worker

    folder = tmp_path / "wheels"
    folder.mkdir()
    monkeypatch.setenv("VOXELFLOW_HOME", str(tmp_path / "a new home"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setattr(install, "CPU", install.Packages("cpu", ("solver_parts",)))
    monkeypatch.setattr(install, "GPU", install.Packages("gpu", ("cupy",)))
    shared_worker().stop()
    yield folder
    shared_worker().stop()
