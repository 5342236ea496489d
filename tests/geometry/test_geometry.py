import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from livetee.geometry.crop import Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, Surface
from livetee.geometry.transforms import center_transform, make_rotation, make_translation, transform_points

sides = st.floats(60, 500)
crops = st.builds(
    lambda angle, width, stretch, mirror: Crop(
        make_translation(499.5, 499.5)
        @ center_transform(make_rotation(angle, width * mirror, width * stretch))
    ),
    st.floats(0, 7),
    sides,
    st.floats(0.6, 1),
    st.sampled_from([-1, 1]),
)
RAMP = np.dstack(np.meshgrid(np.arange(1000), np.arange(1000))).astype(np.float32)


@given(crops)
def test_a_crop_is_recovered_from_its_points(crop):
    uv = np.random.default_rng(0).random((20, 2))
    assert np.allclose(Crop.fit_to_points(uv, transform_points(crop.matrix, uv)).matrix, crop.matrix)


@given(crops, st.sampled_from([80, 160, 320]))
def test_extracted_pixels_match_the_crop_matrix(crop, size):
    assert (
        np.abs(crop.extract_pixels(RAMP, size) - transform_points(crop.matrix, make_uv_grid(size))).max()
        < 0.3
    )


def test_a_crop_outside_the_frame_is_black():
    assert (
        not Crop.from_box(-3000, 5000, 900, 900)
        .extract_pixels(np.full((50, 50, 3), 255, np.uint8), 160)
        .any()
    )


@given(crops)
def test_a_flat_surface_has_its_crops_uv_and_area(crop):
    maps = np.zeros((MAP_SIZE, MAP_SIZE, 4), np.float32)
    surface = Surface(crop, (1000, 1000), maps[..., :2].copy(), maps[..., 0] + 6, maps)
    assert np.abs(transform_points(crop.matrix, surface.uv[::50, ::50]) - RAMP[::50, ::50]).max() < 0.01
    assert abs(surface.mask.sum() / crop.side**2 - 1) < 0.01
    assert surface.mask[surface.window].sum() > 0.9999 * surface.mask.sum()
    assert np.allclose(surface.next_crop.matrix, crop.matrix, atol=0.01)
