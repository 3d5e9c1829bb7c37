"""Logarithms and powers for lanes and scalars, good to a few units in the last place.

The C library's versions take one number at a time.
"""

from __future__ import annotations

import math

from pdsymbolic.runtime.kernels import inlined
from pdsymbolic.runtime.lanes import (
    Real,
    exponent,
    floor,
    fma,
    mantissa,
    maximum,
    minimum,
    two_to,
    where,
)

#: A divisor that turns 0/0 into 0 and leaves every other quotient alone.
TINY = 1e-300

LN2 = math.log(2)
_SQRT2 = math.sqrt(2)
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
#: Up to this order, the power of any gap worth noticing is still a normal float.
PLAIN_ORDER = 8


@inlined
def log(x: Real) -> Real:
    """The natural logarithm. That of 0 is finite, so that `0 * log(0)` is 0."""
    fraction = mantissa(x)
    large = fraction > _SQRT2
    fraction = where(large, fraction * 0.5, fraction)
    ratio = (fraction - 1.0) / (fraction + 1.0)
    square, series = ratio * ratio, ratio * 0.0
    for coefficient in _ATANH_SERIES:
        series = fma(series, square, coefficient)
    return fma(exponent(x) + where(large, 1.0, 0.0), LN2, series * ratio)


@inlined
def power(x: Real, p: float) -> Real:
    """`x ** p`, for `x >= 0` and `p > 0`."""
    if p <= PLAIN_ORDER and p == int(p):
        product = x
        for _ in range(int(p) - 1):
            product = product * x
        return product
    scaled = minimum(maximum(log(x) * p, -707.0), 709.0)
    whole = floor(fma(scaled, 1 / LN2, 0.5))
    rest, series = fma(whole, -LN2, scaled), scaled * 0.0
    for coefficient in _EXP_SERIES:
        series = fma(series, rest, coefficient)
    return where(x > 0, series * two_to(whole), 0.0)
