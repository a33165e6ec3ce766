import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.kernels.matrix_kernels import matmul

SIZES = st.sampled_from([1, 2, 5, 16, 17, 49, 63, 64, 101, 200])


@given(SIZES, SIZES, SIZES, st.sampled_from("CF"), st.sampled_from("CF"), st.booleans())
def test_a_product_equals_numpys(rows, depth, columns, left_order, right_order, quantized):
    random = np.random.default_rng(rows * depth)
    # Rows and columns of very different norms, each of which must keep its own precision.
    left = (random.normal(size=(rows, depth)) * 10.0 ** random.integers(-6, 6, (rows, 1))).astype("f", left_order)
    right = (random.normal(size=(depth, columns)) * 10.0 ** random.integers(-6, 6, columns)).astype("f", right_order)
    norms = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=0))
    error = (matmul(left, right, quantized) - left.astype(float) @ right) / norms
    assert np.abs(error).max() < (1e-4 if quantized else 1e-6)


def test_the_largest_sums_do_not_overflow_and_zeros_stay():
    left = np.array([[0.0] * 999, [1.0] * 999, [-3.0] + [0.0] * 998], "f")
    np.testing.assert_allclose(matmul(left, left.T, True), left @ left.T, rtol=1e-3)


def test_mismatched_arrays_are_refused():
    square = np.ones((3, 3), "f")
    for right, out in [(square[:2], None), (square, square[:2].copy())]:
        with pytest.raises(ValueError, match="cannot multiply"):
            matmul(square, right, False, out)
    with pytest.raises(TypeError, match="float32"):
        matmul(square, square.astype("f2"), False)
