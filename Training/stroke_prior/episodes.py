"""Training examples, met as `segment` meets them: each box follows from the network's own last answer."""

import numpy as np

from stroke_prior import anatomy, brushes
from voxelflow.segmentation.prior.framing import first_box, fits, next_box
from voxelflow.segmentation.prior.view import CELLS, Subject, View

POINTS = 12_000  # at which the loss is taken
MOST_LOOKS = 4
SCENES, USES_PER_SCENE = 80, 4


class Scenes:
    """A rolling stock of labelled images, since making one costs more than looking at it."""

    def __init__(self, rng, scans):
        self.rng, self.scans, self.stock = rng, scans, []

    def draw(self):
        rng = self.rng
        while len(self.stock) < 4 or rng.random() < 1 / USES_PER_SCENE:
            self._add()
        image, labels, spacing, present, shares = self.stock[rng.integers(len(self.stock))]
        return image, labels, spacing, rng.choice(present, len(present), replace=False, p=shares)

    def _add(self):
        rng, chance = self.rng, self.rng.random()
        if chance < 0.52:
            scene = anatomy.scanned(rng, *self.scans.draw(rng), harshness=0.35)
        elif chance < 0.67:
            scene = anatomy.scanned(rng, *self.scans.draw_with_lesions(rng), harshness=0.8)
        else:
            scene = anatomy.scanned(rng, *anatomy.generated(rng), np.ones(3))
        volumes = np.bincount(scene[1].ravel())
        if len(present := 1 + np.flatnonzero(volumes[1:] >= 30)):
            shares = volumes[present] ** 0.3  # or the many small structures would crowd out the large
            self.stock = [*self.stock[1 - SCENES :], (*scene, present, shares / shares.sum())]


class Episode:
    """One structure, or the background, with its strokes. `view` is what to look at next."""

    def __init__(self, rng, scenes):
        self.rng, self.seeds, self.label = rng, np.zeros(0), 0
        while not (self.seeds == self.label).any():
            self.image, labels, self.spacing, present = scenes.draw()
            marked = present[: rng.choice([1, 1, 2, 3, 5])]
            touching = _neighbours(labels, marked[0], present)
            if len(touching) and rng.random() < 0.5:
                marked = np.array(list(dict.fromkeys([marked[0], *touching[:2], *marked[1:3]])))
            self.seeds = brushes.draw(rng, labels, marked, self.spacing) * np.isfinite(self.image)
            self.label, self.truth = marked[0], labels == marked[0]
            if len(marked) > 1 and marked[1] in touching and rng.random() < 0.15:  # a group
                self.seeds[self.seeds == marked[1]] = self.label
                self.truth |= labels == marked[1]
            self.is_background = (self.seeds == 255).any() and rng.random() < 0.16
            if self.is_background:
                self.label = 255
        self._begin()

    def _begin(self):
        voxels = np.array(np.unravel_index(np.flatnonzero(self.seeds), self.seeds.shape))
        own = self.seeds[tuple(voxels)] == self.label
        values = self.image[tuple(voxels)][None]
        whole = tuple(slice(0, size) for size in self.image.shape)
        strokes = voxels[:, own], values[:, own], voxels[:, ~own], values[:, ~own]
        image = self.image  # not through self: a cycle would keep the episode in memory
        self.subject = Subject(lambda lattice: image[np.ix_(*lattice)][None], whole, self.spacing, *strokes)
        self.box, self.belief, self.looks = first_box(self.subject), None, 0

    def example(self, cells=CELLS):
        """The features, and for some voxels their places from -1 to 1, their terms and the truth."""
        view = self.view = View(self.subject, self.box, self.belief, cells)
        at = tuple(self.rng.integers(len(along), size=POINTS) for along in view.lattice)
        voxels = tuple(along[each] for along, each in zip(view.lattice, at, strict=True))
        places = [
            (v - side.start + 0.5) / (side.stop - side.start) * 2 - 1 for v, side in zip(voxels, self.box, strict=True)
        ]
        return view.features, np.array(places, np.float32), view.terms[:, *at], self.truth[voxels].astype(np.float32)

    def advance(self, answer):
        """Returns whether there is more to look at."""
        if self.is_background:
            return False
        self.belief, self.looks = self.view.belief(answer), self.looks + 1
        wanted = next_box(self.subject, self.box, self.belief.log_odds(self.view.lattice, self.view.values))
        if self.looks < MOST_LOOKS and (self.looks == 1 or not fits(self.box, wanted)):
            self.box = wanted
            return True
        if self.rng.random() < 0.68:
            return False
        found = self.belief.log_odds([np.arange(size) for size in self.image.shape], self.image[None]) > 0
        for _ in range(self.rng.integers(1, 7)):
            brushes.correct(self.rng, self.seeds, self.label, self.truth, found & np.isfinite(self.image), self.spacing)
        self.seeds *= np.isfinite(self.image)
        if (self.seeds == 255).any() and self.rng.random() < 0.2:
            self.label, self.is_background = 255, True
        self._begin()
        return True


def _neighbours(labels, label, present):
    pairs = [(labels[:, ::2, 2:], labels[:, ::2, :-2]), (labels[:, 2:, ::2], labels[:, :-2, ::2])]
    beside = np.concatenate([b[a == label] for pair in pairs for a, b in (pair, pair[::-1])])
    counts = np.bincount(beside, minlength=256)
    return [each for each in sorted(present, key=lambda each: -counts[each]) if each != label and counts[each] > 10]
