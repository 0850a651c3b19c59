"""What the user should check."""

import numpy as np
from scipy import ndimage

from voxelflow.cord.finding import CONVINCING, Found
from voxelflow.cord.options import GRAY
from voxelflow.cord.scan import CordScan
from voxelflow.hints import Hint, joined

NO_CORD = Hint(
    "No spinal cord was found. If the scan shows one in axial slices, click on it or give a cord mask.", "no-cord"
)
FAINT = 0.2
COARSE_PIXEL = 1.1  # mm
USUAL_AREAS, USUAL_GRAY_SHARES, AREA_JUMP = (25, 130), (0.08, 0.32), 0.15


def doubts_of(scan: CordScan, found: Found, boxes: np.ndarray) -> dict[int, str]:
    """Reasons by the caller's slice number. `boxes` are the labels on the patches."""
    cord, gray = (boxes > 0).sum((1, 2)), (boxes == GRAY).sum((1, 2))
    beyond = ~found.patches.within(scan.channels.shape)
    reasons = {
        "unclear cord outline": found.confidence < CONVINCING,
        "unclear gray matter": found.interior.likeness < FAINT,
        "unusual cord area": ~_between(cord * scan.spacing[1:].prod(), USUAL_AREAS),
        "unusual share of gray matter": ~_between(gray / cord.clip(1), USUAL_GRAY_SHARES),
        "area unlike its neighbours": abs(cord - ndimage.median_filter(cord, 5, mode="mirror")) > AREA_JUMP * cord,
        "cut off by the image's edge": (beyond & (found.outlines.depth(found.patches) > 0)).any((1, 2)),
    }
    texts = ("; ".join(reason for reason, where in reasons.items() if where[n]) for n in range(len(boxes)))
    numbers = scan.orientation.slice_numbers(found.patches.slices)
    return {number: text for number, text in sorted(zip(numbers, texts, strict=True)) if text}


def hints_of(scan: CordScan, found: Found, doubts: dict[int, str]) -> tuple[Hint, ...]:
    hints = []
    missing = scan.orientation.slice_numbers(np.setdiff1d(range(scan.channels.shape[1]), found.patches.slices))
    if missing and np.isfinite(found.confidence).all():
        text = "No cord was found in {where}, so nothing is labelled there."
        hints.append(Hint(text, "cord-missing", slices=missing, where=_slices(missing)))
    if doubts:
        reasons = dict.fromkeys("; ".join(doubts.values()).split("; "))
        text = "Check {where}: {reasons}."
        hints.append(
            Hint(
                text,
                "doubtful-slices",
                slices=doubts,
                where=_slices(list(doubts)),
                reasons=joined(map(Hint, reasons), "; "),
            )
        )
    if (pixel := scan.spacing[1:].max()) > COARSE_PIXEL:
        text = (
            "Pixels of {pixel:.3g} mm blur the gray matter's horns, so its outline and area are rough; it needs "
            "{limit:g} mm or finer."
        )
        hints.append(Hint(text, "coarse-pixels", pixel=pixel, limit=COARSE_PIXEL))
    if np.median(found.interior.likeness) < FAINT:
        text = "The scan shows little gray matter, so its shape comes from the model and its area means little."
        hints.append(Hint(text, "faint-gray-matter", [GRAY]))
    elif np.median(np.cos(found.interior.frames.turns)) < 0.5:
        text = "The gray matter does not face anterior; check the scan's orientation."
        hints.append(Hint(text, "wrong-orientation", [GRAY]))
    return tuple(hints)


def _between(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return (values >= limits[0]) & (values <= limits[1])


def _slices(numbers: list[int]) -> Hint:
    ordered = np.sort(numbers)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    listed = joined(Hint("{first} to {last}", first=run[0], last=run[-1]) if len(run) > 1 else run[0] for run in runs)
    return Hint("slices {numbers}", numbers=listed) if len(numbers) > 1 else Hint("slice {number}", number=listed)
