import numpy as np
import pytest
from llvmlite import binding
from numpy.testing import assert_allclose, assert_array_equal

from pdsymbolic.runtime import lanes
from pdsymbolic.runtime.elementary import log, power
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import LANES, load, load_one, store

VALUES = np.exp(np.random.default_rng(0).uniform(-30, 30, 40 * LANES))


def everything(x):
    chosen = lanes.where(x < 1, lanes.minimum(x, 0.5), lanes.maximum(lanes.floor(x), 2.0))
    rebuilt = lanes.mantissa(x) * lanes.two_to(lanes.exponent(x))
    return lanes.fma(chosen, 2.0, lanes.sqrt(abs(1 - rebuilt))) / 3


compiled = inlined(everything)


@kernel
def evaluate(values, p, wide, narrow):
    size = len(values)
    for k in range(0, size, LANES):
        x = load(values, k)
        store(wide, k, compiled(x))
        store(wide, size + k, log(x))
        store(wide, 2 * size + k, power(x, p))
    for k in range(size):
        x = load_one(values, k)
        narrow[0, k], narrow[1, k], narrow[2, k] = compiled(x), log(x), power(x, p)
    return lanes.smallest(load(values, 0)), lanes.total_of(load(values, 0))


@pytest.mark.parametrize("p", [0.3, 1.0, 3.0, 9.5])
def test_lanes_and_scalars_mean_what_numpy_does(p):
    wide, narrow = np.empty((2, 3, len(VALUES)))
    reductions = evaluate(VALUES, p, wide, narrow)
    assert_array_equal(wide, narrow)
    assert_allclose(wide, [everything(VALUES), np.log(VALUES), VALUES**p], rtol=1e-13)
    assert_allclose(reductions, [lanes.smallest(VALUES[:LANES]), lanes.total_of(VALUES[:LANES])])


@pytest.mark.parametrize(
    ("name", "features", "wide"),
    [
        ("znver3", "+avx2,-avx512f", False),
        ("znver4", "+avx2,+avx512f", True),
        ("generic", None, False),
    ],
)
def test_the_width_follows_numbas_target(monkeypatch, name, features, wide):
    monkeypatch.setenv("NUMBA_CPU_NAME", name)
    monkeypatch.delenv("NUMBA_CPU_FEATURES", raising=False)
    if features:
        monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    assert lanes._has_avx512() == wide


def test_numpy_and_llvm_agree_on_the_processor(monkeypatch):
    for option in "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES":
        monkeypatch.delenv(option, raising=False)
    assert lanes._has_avx512() == binding.get_host_cpu_features().get("avx512f", False)
