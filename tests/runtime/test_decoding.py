import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from livetee.geometry.crop import make_uv_grid
from livetee.geometry.surface import MAP_SIZE
from livetee.runtime import detection, uv_estimation


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_landmark_heat_map_decodes_to_its_uv(u, v):
    heat_maps = np.append(detection.compute_landmark_weights(np.array([u, v])), [0.0])[None, None]
    uv, xy = detection.decode_votes(heat_maps)
    assert np.allclose(uv, [[u, v]]) and np.allclose(xy, 3.5)


@given(st.floats(-0.2, 0.2), st.floats(-0.1, 0.1))
def test_the_phase_corrects_a_coarse_offset(offset, error):
    angle = 2 * np.pi * uv_estimation.PHASE_PERIODS * (make_uv_grid(MAP_SIZE) + offset)
    maps = np.zeros((MAP_SIZE, MAP_SIZE, uv_estimation.CHANNELS), np.float32)
    maps[..., uv_estimation.OFFSET] = offset + error
    maps[..., uv_estimation.SINE], maps[..., uv_estimation.COSINE] = np.sin(angle), np.cos(angle)
    assert np.allclose(uv_estimation.decode_offset(maps), offset, atol=1e-5)
