"""What users would pick instead, behind the same signatures as the product. Arrays are (k, j, i)."""

import numpy as np
from scipy import ndimage


class GrowFromSeeds:
    """The ITK filter behind Slicer's effect, on the box it crops to. It goes on from its last result while it can."""

    def __init__(self, image, spacing):
        self.image, self.spacing, self.box, self.grow = image, spacing, None, None

    def update(self, seeds):
        import itk

        def cropped(array, dtype):
            volume = itk.image_from_array(np.ascontiguousarray(array[self.box], dtype))
            volume.SetSpacing([float(step) for step in self.spacing[::-1]])
            return volume

        if self.box is None or np.count_nonzero(seeds[self.box]) != np.count_nonzero(seeds):
            (tight,) = ndimage.find_objects((seeds > 0).astype(np.uint8))
            margins = [max(3, int(0.2 * (side.stop - side.start))) for side in tight]
            self.box = tuple(slice(max(0, s.start - m), s.stop + m) for s, m in zip(tight, margins, strict=True))
            self.grow = itk.FastGrowCut[itk.Image[itk.F, 3], itk.Image[itk.UC, 3]].New()
            self.grow.SetInput(cropped(self.image, np.float32))
        self.grow.SetSeedImage(cropped(seeds, np.uint8))
        self.grow.Update()
        labels = np.zeros(seeds.shape, np.uint8)
        labels[self.box] = itk.array_from_image(self.grow.GetOutput())
        return labels


def grow_from_seeds(image, seeds, *, spacing):
    return GrowFromSeeds(image, spacing).update(seeds)


def graph_cut(costs, smoothness):
    """Alpha-expansion on a 6-connected grid (PyMaxflow); a single exact cut for two labels."""
    import maxflow

    if len(costs) > 2:
        pairwise = 2.0 * smoothness * (1 - np.eye(len(costs)))
        return maxflow.fastmin.aexpansion_grid(np.moveaxis(costs, 0, -1).astype(float), pairwise, max_cycles=2)
    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(costs.shape[1:])
    graph.add_grid_edges(nodes, 2.0 * smoothness)
    graph.add_grid_tedges(nodes, costs[1], costs[0])
    graph.maxflow()
    return graph.get_grid_segments(nodes).astype(np.uint8)
