"""Files to `Image` and `Segments`, and back. The tools never import this package.

Names load on first use, so a panel can import `folders` without any image library.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from voxelflow.io.image import Image as Image
    from voxelflow.io.images import read_image as read_image
    from voxelflow.io.images import write_image as write_image
    from voxelflow.io.phase import read_scan as read_scan
    from voxelflow.io.segments import Segment as Segment
    from voxelflow.io.segments import Segments as Segments
    from voxelflow.io.segments import read_segments as read_segments
    from voxelflow.io.segments import write_segments as write_segments

_MODULES = {
    "image": ("Image",),
    "images": ("read_image", "write_image"),
    "phase": ("read_scan",),
    "segments": ("Segment", "Segments", "read_segments", "write_segments"),
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
