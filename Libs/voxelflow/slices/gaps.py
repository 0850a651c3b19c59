"""Working through the gaps of a stack, a few at a time so that memory does not grow with its length."""

from collections.abc import Callable, Sequence

from voxelflow.compute.runtime import Runtime
from voxelflow.slices.blending import InMotion, InPlace
from voxelflow.slices.options import InterpolateOptions
from voxelflow.slices.registration import ENDS_AND_MIDDLE, MIDDLE, PlaneRegistration
from voxelflow.slices.sampling_kernels import Planes
from voxelflow.slices.stack import PlaneStack

GAPS_PER_THREAD = 4
BYTES_PER_PIXEL_AND_THREAD = 160  # and as much again for each channel


def for_each_gap(
    stack: PlaneStack,
    gaps: Sequence[int],
    work: Callable[[int, InPlace], None],
    options: InterpolateOptions,
    runtime: Runtime,
) -> None:
    """`work(gap, blender)` for each of the rising `gaps`, on all threads."""
    cubic, moving = options.method in ("spline-motion", "cubic"), options.method.endswith("motion")
    motions: dict[int, Planes] = {}

    def register(gap: int) -> None:
        length = stack.positions[gap + 1] - stack.positions[gap]
        sides, points = [float(length / side) for side in stack.pixel], ENDS_AND_MIDDLE if cubic else MIDDLE
        registration = PlaneRegistration(stack.processor, sides, float(options.stiffness), points)
        motions[gap] = registration.motion(stack.levelled(stack.planes(gap, gap + 1)))

    def blend(gap: int) -> None:
        work(gap, InMotion(stack, gap, motions, cubic=cubic) if moving else InPlace(stack, gap, cubic=cubic))

    for start in range(0, len(gaps), size := GAPS_PER_THREAD * runtime.threads):
        batch = gaps[start : start + size]
        if moving:
            needed = {near for gap in batch for near in (gap - cubic, gap, gap + cubic) if 0 <= near < len(stack) - 1}
            for finished in motions.keys() - needed:
                del motions[finished]
            runtime.map(register, sorted(needed - motions.keys()))
        runtime.map(blend, batch)
        runtime.report((start + len(batch)) / len(gaps))
