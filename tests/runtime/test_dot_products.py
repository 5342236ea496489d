import numpy as np
import pytest

from livetee.runtime.dot_products import compute_dot_products


@pytest.mark.parametrize(("row_count", "column_count", "length"), [(130, 70, 64), (32, 64, 128), (0, 5, 128)])
def test_the_blocks_give_the_matrix_product(row_count, column_count, length):
    rng = np.random.default_rng(0)
    first, second = (rng.random((count, length), np.float32) for count in (row_count, column_count))
    np.testing.assert_allclose(compute_dot_products(first, second), first @ second.T, rtol=1e-5, strict=True)
