"""Running a small 3-D convolutional network on the CPU. Arrays are float32 (k, j, i, channels)."""

from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from voxelflow.compute.compiled import kernel, kernel_input

# Sums for this many voxels and output channels stay in registers.
VOXELS, LANES = 4, 16


@dataclass(frozen=True)
class Convolution:
    """A side of 3 keeps the shape, with zeros beyond the border. A side of 2 halves it."""

    side: int
    outputs: int
    weights: np.ndarray  # (blocks of outputs, 1 + side**3 * inputs, LANES): the bias, then the kernel

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray) -> Self:
        """`weights` is (side, side, side, inputs, outputs)."""
        rows = np.pad(np.vstack([bias, weights.reshape(-1, len(bias))]), ((0, 0), (0, -len(bias) % LANES)))
        blocks = rows.reshape(len(rows), -1, LANES).swapaxes(0, 1)
        return cls(len(weights), len(bias), kernel_input(blocks, np.float32))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        step = 2 if self.side == 2 else 1
        shape = tuple(size // step for size in x.shape[:3])
        if self.side == 3:
            padded = np.zeros((*np.add(shape, 2), x.shape[3]), np.float32)
            padded[1:-1, 1:-1, 1:-1] = x
            x = padded
        x = kernel_input(x, np.float32)
        strides = np.cumprod(x.shape[:0:-1])[::-1]
        starts = step * strides @ np.indices(shape).reshape(3, -1)
        starts = np.append(starts, [0] * (-len(starts) % VOXELS)).astype(np.int64)
        # Along the last axis a kernel's inputs are adjacent.
        rows = (strides[:2] @ np.indices((self.side,) * 2).reshape(2, -1)).astype(np.int64)
        out = np.empty((len(starts), len(self.weights) * LANES), np.float32)
        _convolve(x.reshape(-1), starts, rows, self.side * x.shape[3], self.weights, out)
        return out[: np.prod(shape), : self.outputs].reshape(*shape, -1)


def unfolded(x: np.ndarray) -> np.ndarray:
    """Each cell's channels become those of its eight parts."""
    d, h, w = x.shape[:3]
    return x.reshape(d, h, w, 2, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5, 6).reshape(2 * d, 2 * h, 2 * w, -1)


def _block(_typing: Any, source: Any, starts: Any, rows: Any, run: Any, weights: Any, out: Any) -> Any:
    """Sum `VOXELS` rows of `out` in vector registers. numba vectorises no loop this way."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, starts, rows, weights, out = (
            context.make_array(signature.args[n])(context, builder, values[n]) for n in (0, 1, 2, 4, 5)
        )
        vector, whole, run = ir.VectorType(ir.FloatType(), LANES), ir.IntType(64), values[3]

        def vector_at(pointer: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [offset]), vector.as_pointer())

        def item(pointer: Any, index: Any) -> Any:
            return builder.load(builder.gep(pointer, [index]))

        bias = builder.load(vector_at(weights.data, whole(0)), align=4)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in range(VOXELS)]
        corners = [builder.gep(source.data, [item(starts.data, whole(n))]) for n in range(VOXELS)]
        with cgutils.for_range(builder, rows.nitems) as row, cgutils.for_range(builder, run) as along:
            line = builder.add(builder.add(builder.mul(row.index, run), along.index), whole(1))
            weight = builder.load(vector_at(weights.data, builder.mul(line, whole(LANES))), align=4)
            at = builder.add(item(rows.data, row.index), along.index)
            for total, corner in zip(sums, corners, strict=True):
                one = builder.insert_element(vector(None), item(corner, at), ir.IntType(32)(0))
                spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))
                product = builder.fmul(spread, weight, flags=("contract",))
                builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
        row_length = builder.sdiv(builder.extract_value(out.strides, 0), whole(4))
        for n, total in enumerate(sums):
            builder.store(builder.load(total), vector_at(out.data, builder.mul(row_length, whole(n))), align=4)

    return numba.void(source, starts, rows, run, weights, out), generate


_sum_block = intrinsic(_block)


@kernel
def _convolve(
    source: np.ndarray, starts: np.ndarray, rows: np.ndarray, run: int, weights: np.ndarray, out: np.ndarray
) -> None:
    for block in range(len(weights)):
        for voxel in range(0, len(starts), VOXELS):
            _sum_block(source, starts[voxel:], rows, run, weights[block], out[voxel:, block * LANES :])
