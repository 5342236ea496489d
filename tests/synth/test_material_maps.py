import cv2
import numpy as np
import pytest

from livetee.synth.material_maps import derive_material_maps


@pytest.fixture(scope="module")
def ring():
    """A red stroke of 40 px around a circle of radius 100, on transparent green."""
    design = np.full((300, 1024, 4), (0, 255, 0, 0), np.uint8)
    return cv2.circle(design, (500, 150), 100, (255, 0, 0, 255), 40)


def test_satin_stitches_cross_the_stroke_and_keep_its_color(ring):
    maps, angles = derive_material_maps(ring, "embroidery"), np.linspace(0, 2 * np.pi, 720, endpoint=False)
    on_ring = (
        (150 + 100 * np.sin(angles)).round().astype(int),
        (500 + 100 * np.cos(angles)).round().astype(int),
    )
    assert np.abs(np.sin(maps.thread_angle[on_ring] - angles)).max() < 0.15
    thread_count = np.abs(np.fft.rfft(maps.bump[on_ring]))[20:].argmax() + 20
    assert thread_count == pytest.approx(2 * np.pi * 100 / 8, rel=0.2)
    assert maps.color[..., 1].max() < 0.03 and maps.coverage[150, 500] == 0


def test_puff_is_highest_along_the_middle_of_a_stroke_and_foil_is_not_raised(ring):
    profile = derive_material_maps(ring, "puff").height[150, 560:640]
    assert abs(profile.argmax() - 40) <= 1 and 0.003 < profile.max() < 0.007 and profile[0] == 0
    assert not derive_material_maps(ring, "foil").height.any()


@pytest.mark.parametrize("material", ["foil", "embroidery", "puff"])
def test_a_faint_design_of_one_color_at_the_limit_of_aspect_has_finite_maps(material):
    maps = derive_material_maps(np.full((16, 320, 4), (0, 0, 0, 40), np.uint8), material)
    assert all(values.shape[:2] == (51, 1024) and np.isfinite(values).all() for values in vars(maps).values())
    assert 0.1 < maps.coverage.mean() < 0.2
