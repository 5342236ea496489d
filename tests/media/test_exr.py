import av
import numpy as np
import pytest

from livetee.media.exr import write_exr


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    ("size", "window"),
    [((30, 70), np.s_[20:40, 3:9]), ((30, 33), np.s_[0:33, 0:30]), ((1, 1), np.s_[0:1, 0:1])],
)
def test_an_exr_has_the_window_on_its_background(size, window, dtype, tmp_path):
    background = (-1, 0.5, 0, 1)
    expected = np.full((*size[::-1], 4), background, dtype)
    expected[window] = np.random.default_rng(0).normal(size=expected[window].shape)
    write_exr(path := tmp_path / "layer.exr", size, window, expected[window], background)
    with av.open(path) as container:
        frame = next(container.decode(video=0))
    green, blue, red, alpha = (
        np.frombuffer(plane, dtype).reshape(size[1], -1)[:, : size[0]] for plane in frame.planes
    )
    np.testing.assert_array_equal(np.dstack([red, green, blue, alpha]), expected)
