"""Latency measurement."""

import time
from collections.abc import Callable


def measure_milliseconds(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return 1000 * (time.perf_counter() - start_time)
