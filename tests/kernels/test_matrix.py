import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hf_lstmcrf.kernels.matmul import product

SIZES = st.sampled_from([1, 2, 5, 16, 17, 49, 63, 64, 101, 200])


@given(SIZES, SIZES, SIZES, st.sampled_from("CF"), st.sampled_from("CF"), st.booleans())
def test_a_product_equals_numpys(rows, depth, columns, left_order, right_order, rough):
    random = np.random.default_rng(rows * depth)
    # Rows and columns of very different lengths, each of which must keep its own precision.
    left = (random.normal(size=(rows, depth)) * 10.0 ** random.integers(-6, 6, (rows, 1))).astype("f", left_order)
    right = (random.normal(size=(depth, columns)) * 10.0 ** random.integers(-6, 6, columns)).astype("f", right_order)
    reach = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=0))
    error = (product(left, right, rough) - left.astype(float) @ right) / reach
    assert np.abs(error).max() < (1e-4 if rough else 1e-6)


def test_the_largest_sums_do_not_overflow_and_zeros_stay():
    left = np.array([[0.0] * 999, [1.0] * 999, [-3.0] + [0.0] * 998], "f")
    np.testing.assert_allclose(product(left, left.T, True), left @ left.T, rtol=1e-3)
