"""Finding one structure: look, move the box to what was seen, and look again."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from voxelflow.imaging.boxes import Box, bounding_box, box_shape, inside
from voxelflow.imaging.filters import resized
from voxelflow.segmentation.prior import framing, network
from voxelflow.segmentation.prior.view import CELLS, Belief, Subject, View

USUAL_LOOKS, MOST_LOOKS = 6, 14
# A structure this much longer than wide is followed while each look finds more of it. A compact one would creep.
SLENDER, GROWING = 4, 1.05
# A structure whose cells are on average this much less than full gets a last look with more cells.
FINER_CELLS = {0.5: 64, 0.3: 48}
COARSE = 1.4  # voxels along a cell's side, below which more cells show nothing new
PLAUSIBLE = -4  # log-odds; smoothing overturns nothing below this


@dataclass(frozen=True)
class Sighting:
    """One look. `key` stands for everything that it and the looks before it have seen."""

    key: bytes
    belief: Belief
    is_background: float  # log-odds
    next_box: Box
    plausible: Box | None
    cells_wanted: int
    voxels: float  # about how many were found


class Search:
    """Remembers the looks of its last update, so that a stroke costs only those that can see it."""

    def __init__(self) -> None:
        self._earlier: dict[bytes, Sighting] = {}
        self._recent: dict[bytes, Sighting] = {}

    def forget_unused(self) -> None:
        self._earlier, self._recent = self._recent, {}

    def glance(self, subject: Subject) -> Sighting:
        return self._look(subject, framing.first_box(subject), None)

    def find(self, subject: Subject, check_cancelled: Callable[[], None]) -> Sighting:
        sighting = self.glance(subject)
        for looks in range(2, MOST_LOOKS + 1):
            check_cancelled()
            before, sighting = sighting, self._look(subject, sighting.next_box, sighting)
            framed = looks >= USUAL_LOOKS or framing.fits(sighting.belief.box, sighting.next_box)
            _, width, length = np.sort(box_shape(sighting.plausible or sighting.belief.box) * subject.spacing)
            if framed and not (length > SLENDER * width and sighting.voxels > GROWING * before.voxels):
                break
        if sighting.cells_wanted > CELLS:
            check_cancelled()
            sighting = self._look(subject, sighting.next_box, sighting, sighting.cells_wanted)
        return sighting

    def _look(self, subject: Subject, box: Box, before: Sighting | None, cells: int = CELLS) -> Sighting:
        seen = subject.own, subject.others[:, inside(subject.others, box)]
        key = hashlib.sha256(
            b"".join([before.key + bytes([cells]) if before else b"", *(b"%d " % v.size + v.tobytes() for v in seen)])
        )
        if (sighting := self._recent.get(key.digest()) or self._earlier.get(key.digest())) is None:
            view = View(subject, box, before.belief if before else None, cells)
            coefficients, is_background = network.answer(view.features)
            belief = view.belief(coefficients)
            log_odds = belief.log_odds(view.lattice, view.values)
            next_box = framing.next_box(subject, box, log_odds)
            if before and cells == CELLS and framing.fits(box, next_box):  # probably the last look
                belief = view.belief((coefficients + network.second_opinion(view.features)) / 2)
                log_odds = belief.log_odds(view.lattice, view.values)
            plausible, wanted = _around(log_odds > PLAUSIBLE, view), _cells_wanted(log_odds > 0, view)
            voxels = float(np.mean(log_odds > 0) * np.prod(box_shape(box)))
            sighting = Sighting(key.digest(), belief, is_background, next_box, plausible, wanted, voxels)
        self._recent[sighting.key] = sighting
        return sighting


def _cells_wanted(found: np.ndarray, view: View) -> int:
    if not found.any() or np.prod(np.maximum(np.divide(box_shape(view.box), CELLS), 1)) < COARSE**3:
        return CELLS
    shares = resized(found, [min(size, CELLS) for size in found.shape]).astype(float)
    emptiness = 1 - (shares * shares).sum() / shares.sum()
    return next((cells for least, cells in FINER_CELLS.items() if emptiness > least), CELLS)


def _around(where: np.ndarray, view: View) -> Box | None:
    """The voxels up to the next samples beyond those that are set."""
    if not where.any():
        return None
    ends = (np.r_[side.start, along, side.stop - 1] for side, along in zip(view.box, view.lattice, strict=True))
    tight = zip(ends, bounding_box(where), strict=True)
    return tuple(slice(int(along[side.start]), int(along[side.stop + 1]) + 1) for along, side in tight)
