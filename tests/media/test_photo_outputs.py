"""The properties that `apply_to_photo` preserves from input to output."""

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from media_files import make_display_p3_profile, make_hdr_patches
from PIL import Image, ImageSequence
from PIL.ExifTags import IFD, Base
from psd_tools import PSDImage

from livetee.apply_files import apply_to_photo
from livetee.errors import InputTooLargeError, LiveteeError, collect_warnings
from livetee.media import image_open
from livetee.media.file_type import is_video
from livetee.media.image_color import convert_from_srgb
from livetee.media.image_io import read_photo, read_rgb
from livetee.media.image_open import open_image, register_heif
from livetee.runtime.stream import Stream

GREEN = np.full((8, 8, 3), (70, 200, 70), np.uint8)
CAPTURE_DATE = "2024:05:06 07:08:09"
GPS_XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><exif:GPSLatitude>48,51N</exif:GPSLatitude></x:xmpmeta>'
register_heif()


@pytest.fixture
def apply_design(tee):
    def apply_design(source, suffix=None, **options):
        output = source.with_name(f"out{suffix or source.suffix}")
        with collect_warnings() as warnings:
            return output, apply_to_photo(tee, tee.design(GREEN), source, output, None, **options), warnings

    return apply_design


def make_phone_metadata(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Copyright: "Example Studio"})
    exif[IFD.Exif], exif[IFD.GPSInfo] = {Base.DateTimeOriginal: CAPTURE_DATE}, {1: "N", 18: "SECRET DATUM"}
    return {
        "exif": exif.tobytes(),
        "icc_profile": make_display_p3_profile(),
        "dpi": (300, 300),
        "xmp": GPS_XMP,
    }


def assert_metadata_is_preserved(path):
    with open_image(path) as image:
        exif = image.getexif()
        assert {**exif, **exif.get_ifd(IFD.Exif)}[Base.DateTimeOriginal] == CAPTURE_DATE
        assert exif[Base.Copyright] == "Example Studio" and IFD.GPSInfo not in exif
        assert image.info["icc_profile"][128:] == make_display_p3_profile()[128:]
    assert b"SECRET" not in path.read_bytes() and b"GPSLatitude" not in path.read_bytes()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic", ".avif"])
def test_profile_dpi_and_capture_date_are_preserved_and_gps_is_removed(
    tmp_path, make_test_frame, apply_design, suffix
):
    frame = convert_from_srgb(make_test_frame()[0], make_display_p3_profile()).copy()
    frame[:40, :40], frame[:40, 40:80] = (255, 0, 0), (240, 20, 10)  # both are outside the sRGB gamut
    Image.fromarray(np.rot90(frame)).save(
        tmp_path / "in.jpg", quality=98, **make_phone_metadata(orientation=6)
    )
    output, result, _ = apply_design(tmp_path / "in.jpg", suffix)
    assert_metadata_is_preserved(output)
    photo = read_photo(output)
    assert len(result.surfaces) == 1 and photo.metadata.dpi == (300, 300)
    assert np.abs(photo.pixels[20, [20, 60]] - np.array([(255, 0, 0), (240, 20, 10)])).max() <= 4
    assert np.abs(photo.rgb[220:260, 300:340].mean(axis=(0, 1)) - 0.9 * GREEN[0, 0]).max() < 25


@pytest.mark.parametrize("has_position", [False, True])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.heic", "a.avif", "a.mpo"])
def test_a_photo_without_a_print_keeps_its_pixels(tmp_path, apply_design, name, has_position):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8))
    options = make_phone_metadata(orientation=6) if has_position else {}
    image.save(tmp_path / name, **options, **({"append_images": [image]} if name == "a.mpo" else {}))
    output, result, _ = apply_design(tmp_path / name, ".jpg" if name == "a.mpo" else None)
    assert result.is_identical and np.array_equal(
        read_photo(output).pixels, read_photo(tmp_path / name).pixels
    )
    if has_position:
        assert_metadata_is_preserved(output)


def test_a_lossy_conversion_is_not_reported_as_identical(tmp_path, apply_design):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)).save(
        tmp_path / "a.png"
    )
    assert not apply_design(tmp_path / "a.png", ".jpg")[1].is_identical


def test_a_lossless_webp_stays_lossless(tmp_path, make_test_frame, apply_design):
    frame = make_test_frame()[0]
    frame[:40] = np.random.default_rng(0).integers(256, size=(40, 640, 3))
    Image.fromarray(frame).save(tmp_path / "a.webp", lossless=True)
    assert np.array_equal(read_rgb(apply_design(tmp_path / "a.webp")[0])[:40], frame[:40])


@pytest.mark.parametrize("source_suffix", [".png", ".tif"])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".heic", ".jpg"])
def test_sixteen_bit_depth_is_preserved_or_reported_as_lost(
    tmp_path, make_test_frame, apply_design, source_suffix, suffix
):
    pixels = make_test_frame()[0] * np.uint16(257)
    pixels[:20] = (20000 + 8 * np.arange(640))[:, None]
    cv2.imwrite(source := tmp_path / f"in{source_suffix}", pixels[..., ::-1])
    output, result, warnings = apply_design(source, suffix)
    level_count = len(np.unique(read_photo(output).pixels[5, :, 1]))
    assert len(result.surfaces) == 1 and read_rgb(output)[240, 320].argmax() == 1
    assert level_count >= {".heic": 50, ".jpg": 15}.get(suffix, 640)
    assert any("bit depth" in warning for warning in warnings) == (suffix in (".heic", ".jpg"))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_sixteen_bit_photo_keeps_its_metadata_and_is_upright(tmp_path, apply_design, suffix, orientation):
    pixels = np.random.default_rng(0).integers(256, size=(16, 24, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "8.png", **make_phone_metadata(orientation))
    content, png_16_bit = (
        (tmp_path / "8.png").read_bytes(),
        cv2.imencode(".png", pixels[..., ::-1] * np.uint16(257))[1].tobytes(),
    )
    (tmp_path / "16.png").write_bytes(
        png_16_bit[:33] + content[33 : content.index(b"IDAT") - 4] + png_16_bit[33:]
    )
    output, _, _ = apply_design(tmp_path / "16.png", suffix)
    assert_metadata_is_preserved(output)
    assert np.array_equal(read_photo(output).pixels, read_photo(tmp_path / "8.png").pixels * np.uint16(257))
    assert read_photo(output).metadata.dpi == (300, 300)


@pytest.mark.parametrize("transfer", [16, 18])
@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_an_hdr_photo_is_tone_mapped(tmp_path, transfer, suffix):
    patches, path = make_hdr_patches(transfer, (150, 160, 175)), tmp_path / f"a{suffix}"
    if suffix == ".heic":
        tags = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
        pillow_heif.encode("RGB;16", (160, 64), patches.tobytes(), path, quality=95, **tags)
    else:
        frame = av.VideoFrame.from_ndarray(patches, "rgb48le")
        frame = frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range="MPEG")
        with av.open(path, "w") as container:
            video = container.add_stream(
                "libsvtav1", 1, {"crf": "4"}, width=160, height=64, pix_fmt="yuv420p10le"
            )
            video.cctx.colorspace, video.cctx.color_primaries, video.cctx.color_trc = 9, 9, transfer
            container.mux([*video.encode(frame), *video.encode(None)])
    color, *grays = read_rgb(path)[32, 16::32].astype(int)
    assert np.abs(color - (150, 160, 175)).max() <= 4 and np.diff(np.mean(grays, axis=1)).min() >= 3


@pytest.mark.parametrize("suffix", [".webp", ".gif", ".png", ".tif"])
def test_every_frame_and_page_is_processed_or_reported_as_lost(
    tmp_path, make_test_frame, apply_design, suffix
):
    first, *others = (Image.fromarray(make_test_frame(degrees=5 * index)[0]) for index in range(3))
    first.save(source := tmp_path / f"in{suffix}", append_images=others, duration=[200, 50, 70], loop=3)
    with Image.open(apply_design(source)[0]) as image:
        frames = [
            (frame.convert("RGB").getpixel((320, 240)), frame.info.get("duration"))
            for frame in ImageSequence.Iterator(image)
        ]
        assert suffix == ".tif" or ([duration for _, duration in frames], image.info["loop"]) == (
            [200, 50, 70],
            3,
        )
    assert [np.argmax(color) for color, _ in frames] == [1, 1, 1]
    assert "all but the first frame or page" in apply_design(source, ".jpg")[2][0]
    with pytest.raises(InputTooLargeError, match="in its 3 frames"):
        apply_design(source, max_pixels=500_000)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_needs_all_its_data_but_not_its_end_marker(tmp_path, make_test_frame, progressive):
    Image.fromarray(make_test_frame()[0]).save(path := tmp_path / "a.jpg", progressive=progressive)
    content, expected = path.read_bytes(), read_rgb(path)
    path.write_bytes(content[:-2])
    assert np.array_equal(read_rgb(path), expected)
    path.write_bytes(content[: len(content) * 9 // 10])
    with pytest.raises(LiveteeError, match="truncated"):
        read_rgb(path)


@pytest.mark.parametrize("profile", [b"not a profile", make_display_p3_profile()[:200]])
def test_an_invalid_profile_is_read_as_srgb(tmp_path, profile):
    Image.fromarray(GREEN).save(tmp_path / "a.png", icc_profile=profile)
    assert np.array_equal(read_rgb(tmp_path / "a.png"), GREEN)


def test_a_psd_is_decoded_once(tmp_path, make_test_frame, apply_design, monkeypatch):
    PSDImage.frompil(Image.fromarray(make_test_frame()[0])).save(source := tmp_path / "a.psd")
    open_psd, calls = image_open._open_psd, []
    monkeypatch.setattr(image_open, "_open_psd", lambda *arguments: calls.append(1) or open_psd(*arguments))
    assert not is_video(source) and len(apply_design(source, ".png")[1].surfaces) == 1
    assert len(calls) == 1


def test_a_drawing_error_closes_the_stream_and_is_not_a_read_error(tmp_path, apply_design, monkeypatch):
    def raise_error(stream, rgb, seconds):
        monkeypatch.setattr(stream, "close", lambda: closed_streams.append(stream))
        raise ValueError("drawing failed")

    closed_streams = []
    Image.fromarray(GREEN).save(tmp_path / "a.gif", append_images=[Image.fromarray(255 - GREEN)])
    monkeypatch.setattr(Stream, "__call__", raise_error)
    with pytest.raises(ValueError, match="drawing failed"):
        apply_design(tmp_path / "a.gif")
    assert len(closed_streams) == 1
