"""Files to `Image` and `Segments`, and back. The tools never import this package.

Names load on first use, so a panel can import `folders` without any image library.
"""

from typing import TYPE_CHECKING

from voxelflow.lazy import exports

if TYPE_CHECKING:
    from voxelflow.io.image import Image as Image
    from voxelflow.io.images import read_image as read_image
    from voxelflow.io.images import write_image as write_image
    from voxelflow.io.phase import read_scan as read_scan
    from voxelflow.io.segments import Segment as Segment
    from voxelflow.io.segments import Segments as Segments
    from voxelflow.io.segments import read_segments as read_segments
    from voxelflow.io.segments import write_segments as write_segments
else:
    __getattr__, __dir__, __all__ = exports(__name__, __file__)
