import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from photonbayes.jit import kernel
from photonbayes.simd import above, filled, full, larger, load, smaller, sqrt, store, total


@kernel
def every_operation(out, first, second):
    a, b = load(first, 1, 16), load(second, 0, 16)
    results = (a + b, 2.0 - b, a * 3, a / b, sqrt(b), larger(a, b), smaller(a, b), filled(a, b), above(a, b))
    for row, result in enumerate(results):
        store(out, row * 16, result)
    store(out, len(results) * 16, full(total(b), 16))


@given(st.integers(0, 2**32))
def test_vectors_do_what_numpy_does(seed):
    rng = np.random.default_rng(seed)
    first, b = rng.normal(size=17).astype("f4"), rng.uniform(0.1, 2, 16).astype("f4")
    first[rng.integers(1, 17)] = np.nan
    a, out = first[1:], np.empty((10, 16), "f4")
    every_operation(out, first, b)
    expected = [a + b, 2 - b, a * 3, a / b, np.sqrt(b), np.maximum(a, b), np.minimum(a, b)]
    expected += [np.where(np.isnan(a), b, a), a > b, np.full(16, b.sum())]
    np.testing.assert_allclose(out, expected, rtol=1e-6)
