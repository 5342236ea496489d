"""A large matrix product on the calling thread.

For a large product, OpenBLAS starts threads that busy-wait for 0.1 s afterwards, and slow down ONNX Runtime.
"""

import numpy as np

MAX_BLOCK_OPERATIONS = 2**18  # multiplications; OpenBLAS uses one thread up to this number
BLOCK_COLUMNS = 64


def _split_rows(vectors: np.ndarray, row_count: int) -> np.ndarray:
    """(blocks, row_count, d) float32, padded with zeros."""
    blocks = np.zeros((-(-len(vectors) // row_count), row_count, vectors.shape[1]), np.float32)
    blocks.reshape(-1, vectors.shape[1])[: len(vectors)] = vectors
    return blocks


def compute_dot_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(m, n) float32 `first @ second.T`, from (m, d) and (n, d)."""
    rows = _split_rows(first, MAX_BLOCK_OPERATIONS // (BLOCK_COLUMNS * first.shape[1]))
    columns = _split_rows(second, BLOCK_COLUMNS)
    products = np.empty((*rows.shape[:2], *columns.shape[:2]), np.float32)
    np.matmul(rows[:, None], columns.mT.copy(), out=products.swapaxes(1, 2))
    return products.reshape(len(rows) * rows.shape[1], len(columns) * BLOCK_COLUMNS)[
        : len(first), : len(second)
    ]
