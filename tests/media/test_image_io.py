import struct

import cv2
import numpy as np
import pytest
from media_files import make_display_p3_profile
from PIL import Image, ImageCms

from livetee.errors import LiveteeError
from livetee.geometry.texture import Texture
from livetee.media import image_io
from livetee.media.image_open import register_heif
from livetee.utils.atomic_write import write_atomically

PIXELS = np.kron(np.array([[[200, 40, 40], [40, 200, 40], [40, 40, 200]]]), np.ones((32, 16, 1))).astype(
    np.uint8
)


@pytest.mark.parametrize("name", ["a.png", "B.JPG", "фото 1.webp", "d.heic", "e.tiff"])
def test_formats_round_trip(tmp_path, name):
    image_io.write_photo(tmp_path / name, PIXELS)
    assert np.abs(image_io.read_rgb(tmp_path / name).astype(int) - PIXELS).mean() < 4


@pytest.mark.parametrize("mode", ["P", "CMYK", "RGBA"])
def test_modes_give_the_same_colors(tmp_path, mode):
    image = Image.fromarray(PIXELS)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / "a.tiff")
    assert np.array_equal(image_io.read_rgb(tmp_path / "a.tiff"), PIXELS)


def test_sixteen_bit_gray_is_scaled(tmp_path):
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    assert (image_io.read_rgb(tmp_path / "a.png") == 100).all()


def test_exif_orientation_and_icc_profile_are_applied(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "a.png", exif=exif, icc_profile=profile)
    assert np.array_equal(image_io.read_rgb(tmp_path / "a.png"), PIXELS)


@pytest.mark.parametrize("name", ["a.jpg", "a.HEIC", "a.png"])
def test_a_rotated_display_p3_photo_is_read_as_upright_srgb(tmp_path, name):
    register_heif()
    exif = Image.Exif()
    exif[274] = 6
    in_p3 = Image.new("RGB", (64, 32), (185, 71, 43))  # sRGB (200, 60, 30)
    in_p3.save(tmp_path / name, exif=exif.tobytes(), icc_profile=make_display_p3_profile(), quality=95)
    rgb = image_io.read_rgb(tmp_path / name)
    assert rgb.shape == (64, 32, 3) and np.abs(rgb - np.array([200, 60, 30])).max() <= 4


def test_sixteen_bit_color_and_a_cmyk_jpeg_are_read(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PIXELS[..., ::-1] * np.uint16(257))
    Image.fromarray(PIXELS).convert("CMYK").save(tmp_path / "a.jpg", quality=95)
    for name in ("a.png", "a.jpg"):
        assert np.abs(image_io.read_rgb(tmp_path / name).astype(int) - PIXELS).max() <= 2


def test_alpha_is_preserved_if_the_format_supports_it(tmp_path):
    for name, expected in (("a.png", (100, 100, 100, 51)), ("a.jpg", (224,) * 3)):
        image_io.write_photo(tmp_path / name, np.full((8, 8, 4), (100, 100, 100, 51), np.uint8))
        assert (image_io.read_photo(tmp_path / name).pixels == expected).all()


def test_a_gray_image_with_a_color_profile_keeps_its_level_and_alpha(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.new("LA", (4, 4), (100, 51)).save(tmp_path / "a.png", icc_profile=profile)
    assert (image_io.read_rgba(tmp_path / "a.png") == (100, 100, 100, 51)).all()
    assert (image_io.read_rgb(tmp_path / "a.png") == 224).all()


@pytest.mark.parametrize("side", [16_000, 60_000])
def test_an_oversized_image_is_rejected_before_decoding(tmp_path, side):
    image_io.write_photo(tmp_path / "a.bmp", PIXELS)
    content = bytearray((tmp_path / "a.bmp").read_bytes())
    struct.pack_into("<2i", content, 18, side, side)
    (tmp_path / "a.bmp").write_bytes(content)
    with pytest.raises(LiveteeError, match="more than 250 megapixels"):
        image_io.read_rgb(tmp_path / "a.bmp")


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "a") as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_minified_texture_does_not_alias():
    stripes = np.tile(np.array([[[0] * 3, [255] * 3]], np.uint8), (1000, 500, 1))
    uv = np.random.default_rng(0).random((20, 20, 2), np.float32)
    assert np.abs(Texture(stripes).sample_colors(uv, np.array([70, 70])) - 127.5).max() < 10
