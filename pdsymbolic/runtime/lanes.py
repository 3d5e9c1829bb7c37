"""Explicit SIMD for kernels: a value that holds `LANES` numbers in vector registers.

Arithmetic, comparisons, `abs` and the functions below take lanes and scalars alike, so one formula
serves a vectorised loop and a scalar one. The bodies here state the meaning; `lowering` gives numba
the machine code.
"""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np


def _has_avx512() -> bool:
    """Whether numba will compile for AVX-512. numpy has already asked the processor."""
    features = os.environ.get("NUMBA_CPU_FEATURES")
    if features is not None or os.environ.get("NUMBA_CPU_NAME", "").lower() == "generic":
        return "+avx512f" in (features or "")
    simd = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return not {"AVX512F", "X86_V4"}.isdisjoint([*simd.get("baseline", ()), *simd.get("found", ())])


#: Four vector registers on x86, so that three running totals fit with room to spare.
LANES = 32 if _has_avx512() else 16

#: A float, or `LANES` of them.
Real = Any


def splat(value: float) -> Real:
    """Repeat a number in every lane."""
    return np.full(LANES, value)


def load(array: np.ndarray, position: int) -> Real:
    """Read `LANES` numbers from a flat position of a contiguous float array."""
    return array.reshape(-1)[position : position + LANES]


def load_one(array: np.ndarray, position: int | np.integer) -> Any:
    """Read one number from a flat position of a contiguous array."""
    return array.reshape(-1)[position]


def store(array: np.ndarray, position: int, value: Real) -> None:
    """Write lanes at a flat position of a contiguous array, converting to its type."""
    array.reshape(-1)[position : position + LANES] = value


def prefetch(array: np.ndarray, position: int | np.integer) -> None:
    """Hint that a flat position will soon be read. Any position is safe."""


def load_word(octets: np.ndarray, position: int) -> Any:
    """Read eight bytes at any position as one unsigned integer."""
    return octets[position : position + 8].view(np.uint64)[0]


def smallest(value: Real) -> float:
    """The least of the lanes."""
    return value.min()


def total_of(value: Real) -> float:
    """The sum of the lanes."""
    return value.sum()


def minimum(a: Real, b: Real) -> Real:
    return np.where(a < b, a, b)


def maximum(a: Real, b: Real) -> Real:
    return np.where(a > b, a, b)


def where(condition: Any, a: Real, b: Real) -> Real:
    return np.where(condition, a, b)


def fma(a: Real, b: Real, c: Real) -> Real:
    """`a * b + c`, fused where the processor can. Nothing else is fused, so zeros stay exact."""
    return a * b + c


def sqrt(value: Real) -> Real:
    return np.sqrt(value)


def exponent(value: Real) -> Real:
    """The floor of the base-2 logarithm of a positive normal number."""
    return np.frexp(value)[1] - 1.0


def mantissa(value: Real) -> Real:
    """A positive normal number scaled by a power of two into [1, 2)."""
    return np.frexp(value)[0] * 2


def two_to(whole: Real) -> Real:
    """Two to a whole power between -1022 and 1023."""
    return np.exp2(whole)


def floor(value: Real) -> Real:
    return np.floor(value)


def padded(count: int) -> int:
    """Round a count up to whole lanes."""
    return -(-count // LANES) * LANES


def to_blocks(matrix: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Lay rows out as `[row // LANES, column, row % LANES]`, so that a load spans rows."""
    rows, columns = matrix.shape
    whole, rest = divmod(rows, LANES)
    if out is None:
        out = aligned((padded(rows) // LANES, columns, LANES))
    out[:whole] = matrix[: whole * LANES].reshape(whole, LANES, columns).transpose(0, 2, 1)
    if rest:
        out[whole, :, :rest] = matrix[whole * LANES :].T
    return out


def aligned(shape: tuple[int, ...], allocate: Any = np.zeros) -> np.ndarray:
    """Floats, zeros by default, that start on a cache line: a load across two costs double."""
    size = math.prod(shape)
    buffer = allocate(size + 8)
    start = -buffer.ctypes.data % 64 // 8
    return buffer[start : start + size].reshape(shape)
