"""The usual filters. Each takes one complex slice, zero where there is no data, and returns its background phase."""

import math

import numpy as np
from scipy import fft, ndimage, sparse
from scipy.sparse import csgraph

from voxelflow.phase.phasors import unit, wrapped


def homodyne(signal: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Baxter's (2.14), with the Hann window that blurs as much as a Gaussian of `widths` pixels."""
    along_j, along_i = (
        2 * math.sqrt(2) * width * fft.fftfreq(n) for n, width in zip(signal.shape, widths, strict=True)
    )
    window = 0.5 + 0.5 * np.cos(np.pi * np.minimum(np.hypot(along_j[:, None], along_i), 1))
    return np.angle(fft.ifft2(fft.fft2(signal) * window.astype(np.float32)))


def laplacian(signal: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Unwrap by (2.18), with derivatives by cosine transforms, and keep what a Gaussian blur does not."""
    along_j, along_i = (np.pi * np.arange(n) / n for n in signal.shape)
    eigenvalues, phasors = -(along_j[:, None] ** 2 + along_i**2), unit(signal)
    curvature = (phasors.conj() * fft.idctn(eigenvalues * fft.dctn(phasors))).imag
    eigenvalues[0, 0] = np.inf
    return _background(signal, fft.idctn(fft.dctn(curvature) / eigenvalues), widths)


def unwrap(signal: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Unwrap along the most reliable paths, and keep what a Gaussian blur does not."""
    return _background(signal, unwrapped(np.angle(signal).astype(float), signal != 0), widths)


def unwrapped(phase: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Follows a minimum spanning tree in which a pixel costs its squared second differences."""
    padded = np.pad(phase, 1, mode="edge")
    bends = (
        np.diff(wrapped(np.diff(padded[:, 1:-1], axis=0)), axis=0) ** 2 + np.diff(wrapped(np.diff(padded[1:-1]))) ** 2
    )
    cost = np.where(inside, 1 + bends, 1e3).ravel()
    pixels = np.arange(phase.size, dtype=np.int32).reshape(phase.shape)
    first, second = np.append(pixels[:-1], pixels[:, :-1]), np.append(pixels[1:], pixels[:, 1:])
    graph = sparse.csr_array((cost[first] + cost[second], (first, second)), shape=(phase.size, phase.size))
    parent = csgraph.breadth_first_order(csgraph.minimum_spanning_tree(graph), 0, directed=False)[1].clip(0)
    total = wrapped(phase.ravel() - phase.ravel()[parent])
    while parent.any():  # each round doubles the length of path that `total` covers
        total, parent = total + total[parent], parent[parent]
    return phase[0, 0] + total.reshape(phase.shape)


def _background(signal: np.ndarray, continuous: np.ndarray, widths: np.ndarray) -> np.ndarray:
    inside = (signal != 0).astype(float)
    blurred, share = (ndimage.gaussian_filter(values, widths) for values in (continuous * inside, inside))
    return np.angle(signal) - (continuous - blurred / np.maximum(share, 1e-9))


FILTERS = {"homodyne": homodyne, "laplacian": laplacian, "unwrap": unwrap}
