"""Making effects known to the Segment Editor."""

import functools
from pathlib import Path
from typing import Any

from VoxelFlowSlicer.scene import loans


def load_effect(source: Path) -> Any:
    import qSlicerSegmentationsEditorEffectsPythonQt as effects  # noqa: N813, PLC0415 - loaded after this module

    effect = effects.qSlicerSegmentEditorScriptedEffect(None)
    effect.setPythonSource(source.as_posix())
    return effect


@functools.cache
def register_effect(source: Path) -> None:
    loans.give_back_in_loaded_scenes()
    load_effect(source).self().register()
