"""A stand-in GPU: builds the CUDA C++ that CuPy generates with the host's compiler, and runs its threads in turn."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import cupy
import numpy as np
from cuda.pathfinder import find_nvidia_header_directory
from cupy.cuda import compiler
from cupyx.jit import _compile, _cuda_types

PRELUDE = """
#include <cmath>
#include <cstddef>
#include <limits>
#include <tuple>
#include <utility>
#include <algorithm>
#define __global__
#define __device__
#define STD std
#define NAN_OF(T) std::numeric_limits<T>::quiet_NaN()
#define CUDART_NAN NAN_OF(double)
using std::isnan; using std::min; using std::max; using std::sqrt; using std::abs;
struct OutOfBounds {};
// Several threads launch the same kernel at once.
static thread_local struct { unsigned x; } blockIdx, threadIdx, gridDim, blockDim;
static int _floor_divide(int a, int b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }
template <typename T, int ndim, bool, bool> struct CArray {
    T* data; long planes, rows, columns;
    T& at(long plane, long row, long column) {
        if (plane < 0 || plane >= planes || row < 0 || row >= rows || column < 0 || column >= columns)
            throw OutOfBounds();
        return data[(plane * rows + row) * columns + column];
    }
    T& operator[](long column) { return at(0, 0, column); }
    template <typename A, typename B> T& _indexing(std::pair<A, B> i) { return at(0, i.first, i.second); }
    template <typename... Three> T& _indexing(std::tuple<Three...> i) {
        return at(std::get<0>(i), std::get<1>(i), std::get<2>(i));
    }
};
"""
LAUNCHER = """
extern "C" int launch(unsigned blocks, unsigned threads, int backwards, {parameters}) {{
    gridDim.x = blocks;
    blockDim.x = threads;
    try {{
        for (unsigned n = 0; n < blocks * threads; n++) {{
            unsigned thread = backwards ? blocks * threads - 1 - n : n;
            blockIdx.x = thread / threads;
            threadIdx.x = thread % threads;
            {name}({names});
        }}
    }} catch (OutOfBounds) {{ return 1; }}
    return 0;
}}
"""


class CArray(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("shape", ctypes.c_long * 3)]


def cuda_type(argument):
    if isinstance(argument, np.ndarray):
        assert argument.flags.c_contiguous
        return _cuda_types.CArray(argument.dtype, argument.ndim, True, True)
    return _cuda_types.Scalar(argument.dtype)


@functools.cache
def translation(kernel, types):
    """What CuPy would hand to NVRTC."""
    return _compile.transpile(kernel._func, ['extern "C"', "__global__"], kernel._mode, types, _cuda_types.void)


@functools.cache
def _built(kernel, types):
    translated, names = translation(kernel, types), [f"a{n}" for n in range(len(types))]
    parameters = ", ".join(f"{kind} {name}" for kind, name in zip(types, names, strict=True))
    source = PRELUDE + translated.code.replace('#include "cupy/float16.cuh"', "")
    source += LAUNCHER.format(parameters=parameters, name=translated.func_name, names=", ".join(names))
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        command = ["g++", "-O1", "-std=c++17", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(library).launch


class HostDevice:
    def __init__(self, backwards=False):
        self.backwards = backwards
        self.translations = {}

    def upload(self, array):
        return np.array(array, order="C")

    download = upload

    def empty(self, shape):
        return np.full(shape, np.nan, np.float32)

    def launch(self, kernel, blocks, threads, arguments):
        assert blocks > 0
        types = tuple(map(cuda_type, arguments))
        self.translations[kernel] = translation(kernel, types)
        values = [
            CArray(a.ctypes.data, (1, 1, *a.shape)[-3:]) if a.ndim else np.ctypeslib.as_ctypes_type(a.dtype)(a)
            for a in arguments
        ]
        assert _built(kernel, types)(blocks, threads, self.backwards, *values) == 0, "index out of bounds"


def compile_with_nvrtc(translations, architecture):
    """The binary for that architecture, and the PTX. One source for all, since the headers take the time."""
    include = Path(cupy.__file__).parent / "_core/include"
    folders = [include, *(include / "cupy/_cccl" / part for part in ("libcudacxx", "thrust", "cub"))]
    folders.append(find_nvidia_header_directory("cudart"))
    source = "#include <cupy/carray.cuh>\n#include <cupy/math_constants.h>\n#include <cupy/float16.cuh>\n"
    source += "".join(f"namespace n{n} {{\n{translated.code}\n}}\n" for n, translated in enumerate(translations))
    options = (*translations[0].options, *(f"-I{folder}" for folder in folders), "--device-as-default-execution-space")
    binary, _ = compiler._NVRTCProgram(source, method="cubin").compile((*options, f"-arch={architecture}"))
    ptx, _ = compiler._NVRTCProgram(source, method="ptx").compile(options)
    return binary, ptx
