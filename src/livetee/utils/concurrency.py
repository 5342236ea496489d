"""Runs independent calls on threads. NumPy, OpenCV and ONNX Runtime release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2

MAX_THREADS = 4


def map_concurrently[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in the order of `items`. `cv2.setNumThreads` limits the number of threads."""
    thread_count = min(len(items), cv2.getNumThreads(), MAX_THREADS)
    if thread_count <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(function, items))
