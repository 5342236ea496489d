"""Design files as graphics programs export them."""

import base64
import gzip
import io
from fractions import Fraction

import numpy as np
import pypdfium2
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from media_files import write_clip
from PIL import Image
from pillow_jxl import Encoder
from psd_tools import PSDImage

from livetee.errors import LiveteeError, collect_warnings
from livetee.geometry.texture import Texture, sample_bilinear
from livetee.media.designs import find_visible_window, read_first_frame, read_still

RED = (230, 40, 40, 255)
HALF_RED = np.zeros((64, 64, 4), np.uint8)
HALF_RED[:, :32] = RED


def assert_left_half_is_red(pixels):
    height, width = pixels.shape[:2]
    assert np.abs(pixels[height // 2, width // 4] - np.array(RED)).max() <= 6
    assert pixels[height // 2, 3 * width // 4, 3] <= 2


def draw_svg(directory, content):
    path = directory / "a.svg"
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">{content}</svg>')
    with collect_warnings() as warnings:
        return read_still(path), warnings


def make_square_font(flavor):
    """A base64 font whose letter A is a filled em square."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000, isTTF=True)
    pen.moveTo((0, 0))
    for corner in ((0, 1000), (1000, 1000), (1000, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "A"])
    builder.setupCharacterMap({65: "A"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "A": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "A": (1000, 0)})
    builder.setupHorizontalHeader(ascent=1000, descent=0)
    builder.setupNameTable({"familyName": "Another Name", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.font.flavor = flavor
    builder.save(file := io.BytesIO())
    return base64.b64encode(file.getvalue()).decode()


@pytest.mark.parametrize("name", ["a.pdf", "a.ai"])
def test_a_pdf_is_drawn_with_its_transparency(tmp_path, name):
    with pypdfium2.PdfDocument.new() as document:
        page, rectangle = document.new_page(100, 50), pypdfium2.raw.FPDFPageObj_CreateNewRect(0, 0, 50, 50)
        pypdfium2.raw.FPDFPageObj_SetFillColor(rectangle, *RED)
        pypdfium2.raw.FPDFPath_SetDrawMode(rectangle, 1, 0)
        pypdfium2.raw.FPDFPage_InsertObject(page, rectangle)
        page.gen_content()
        document.save(tmp_path / name)
    assert_left_half_is_red(pixels := read_still(tmp_path / name))
    assert pixels.shape == (1024, 2048, 4)


def test_postscript_illustrator_files_are_rejected(tmp_path):
    (tmp_path / "a.ai").write_text("%!PS-Adobe-3.0\n")
    with pytest.raises(LiveteeError, match="PDF Compatible"):
        read_still(tmp_path / "a.ai")


def test_jpeg_xl_is_read(tmp_path):
    encoder = Encoder(mode="RGBA", lossless=True, quality=100, use_original_profile=True)
    (tmp_path / "a.jxl").write_bytes(encoder(HALF_RED.tobytes(), 64, 64, jpeg_encode=False))
    assert_left_half_is_red(read_still(tmp_path / "a.jxl"))


def test_a_sixteen_bit_psd_is_read(tmp_path):
    document = PSDImage.new("RGB", (8, 8), depth=16)
    document.low_level.image_data.set_data(
        [np.full(64, 257 * level, ">u2").tobytes() for level in RED[:3]], document.low_level.header
    )
    with (tmp_path / "a.psd").open("wb") as file:
        document.low_level.write(file)
    assert (read_still(tmp_path / "a.psd") == RED).all()


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [("a.webm", "libvpx-vp9", "yuva420p"), ("a.mov", "prores_ks", "yuva444p10le")],
)
def test_a_video_keeps_its_alpha(tmp_path, name, codec, pixel_format):
    assert_left_half_is_red(
        read_first_frame(write_clip(tmp_path / name, [HALF_RED] * 2, codec, pix_fmt=pixel_format))
    )


def test_an_anamorphic_video_gets_square_pixels(tmp_path):
    path = write_clip(tmp_path / "a.mp4", [HALF_RED[..., :3].copy()], sample_aspect_ratio=Fraction(2))
    assert read_first_frame(path).shape == (64, 128, 3)


def test_an_apngs_default_image_is_not_a_frame(tmp_path):
    frames = [Image.fromarray(pixels) for pixels in (HALF_RED, HALF_RED[:, ::-1])]
    Image.new("RGBA", (64, 64), "blue").save(tmp_path / "a.png", append_images=frames, default_image=True)
    assert_left_half_is_red(read_first_frame(tmp_path / "a.png"))


def test_sixteen_bit_gray_keeps_its_transparent_level(tmp_path):
    Image.fromarray(np.array([[25700, 65535]], np.uint16)).save(tmp_path / "a.png", transparency=65535)
    assert read_still(tmp_path / "a.png").tolist() == [[[100, 100, 100, 255], [255, 255, 255, 0]]]


def test_a_float_tiff_is_rejected(tmp_path):
    Image.fromarray(np.full((8, 8), 0.5, np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(LiveteeError, match="floating-point"):
        read_still(tmp_path / "a.tif")


def test_pixel_art_stays_sharp():
    pixels = np.dstack([np.indices((16, 16)).sum(axis=0).astype(np.uint8) % 2 * 255] * 3)
    uv = np.dstack(np.meshgrid(*[(np.arange(320, dtype="f4") + 0.5) / 320] * 2))
    sampled = Texture(pixels).sample_colors(uv, np.array([320, 320]))
    assert (
        np.mean((sampled > 30) & (sampled < 225))
        < 0.2
        < 0.6
        < np.mean(np.abs(sample_bilinear(pixels, uv) - 127.5) < 97)
    )


def test_trim_window_covers_the_visible_pixels_of_all_frames(tmp_path):
    frames = np.zeros((2, 64, 64, 4), np.uint8)
    frames[0, 10:20, 10:20], frames[1, 30:40, 15:50] = RED, RED
    Image.fromarray(frames[0]).save(path := tmp_path / "a.png", append_images=[Image.fromarray(frames[1])])
    assert find_visible_window(frames[0]) == np.s_[10:20, 10:20]
    assert find_visible_window(read_first_frame(path), path) == np.s_[10:40, 10:50]


@pytest.mark.parametrize(
    "content",
    [
        '<style>:root{--a:var(--b);--b:#e62828}</style><rect width="50" height="100" fill="var(--a)"/>',
        '<style>rect{fill:var(--missing, rgb(230 40 40))}</style><rect width="50" height="100"/>',
        '<rect width="50" height="100" style="fill:blue;fill:color(display-p3 0.8298 0.2425 0.2052)"/>',
        '<rect width="50" height="100" fill="oklch(59.7% 0.2226 27.1)"/>',
        '<rect width="50" height="100" fill="#e62828 icc-color(print, 0, 1, 1, 0)"/>',
        '<switch><foreignObject width="1" height="1"/><path d="M0 0h50v100H0" fill="#e62828"/></switch>',
        '<image href="red%20half.png" width="100" height="100"/>',
    ],
)
def test_svg_colors_fallbacks_and_links_are_drawn_as_in_a_browser(tmp_path, content):
    Image.fromarray(HALF_RED).save(tmp_path / "red half.png")
    assert_left_half_is_red(draw_svg(tmp_path, content)[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<foreignObject width="9" height="9"><p>Hi</p></foreignObject>', "foreignObject"),
        ('<image href="artwork.png" width="9" height="9"/>', "artwork.png"),
        ('<g style="--a:red"><rect style="--a:blue" fill="var(--a)"/></g>', "--a has 2 values"),
        ('<rect style="--a:var(--a)" fill="var(--a)"/>', "cycle"),
        ('<rect fill="color-mix(in srgb, red, blue)"/>', "color-mix"),
    ],
)
def test_an_svg_with_unsupported_features_is_rejected(tmp_path, content, cause):
    with pytest.raises(LiveteeError, match=cause):
        draw_svg(tmp_path, content)


@pytest.mark.parametrize("encoding", ["iso-8859-1", "utf-16", "gzip"])
def test_an_svg_is_read_in_its_declared_encoding(tmp_path, encoding):
    text = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><title>Café</title>'
    text += '<rect width="1" height="2" fill="#e62828"/></svg>'
    declared = f'<?xml version="1.0" encoding="{encoding}"?>{text}'
    (tmp_path / "a.svg").write_bytes(
        gzip.compress(text.encode()) if encoding == "gzip" else declared.encode(encoding)
    )
    assert_left_half_is_red(read_still(tmp_path / "a.svg"))


@pytest.mark.parametrize("flavor", [None, "woff", "woff2"])
def test_an_embedded_font_is_used(tmp_path, flavor):
    style = f'@font-face{{font-family:"My Font";src:url("data:font/ttf;base64,{make_square_font(flavor)}")}}'
    style += "text{font:50px 'My Font', serif}"
    pixels, warnings = draw_svg(tmp_path, f'<style>{style}</style><text y="75" fill="#e62828">A</text>')
    assert (pixels[520:1530, :1020] == RED).all() and not warnings


@pytest.mark.parametrize("family", ["No Such Font", "'NoSuch-Bold', sans-serif", "Arial", "Helvetica"])
def test_a_missing_font_falls_back_to_sans_serif_with_a_warning(tmp_path, family):
    pixels, warnings = draw_svg(
        tmp_path, f'<text x="20" y="90" font-size="100" font-family="{family}">I</text>'
    )
    widths = (pixels[..., 3] > 127).sum(axis=1)
    assert 0 < widths.max() < 1.1 * np.median(widths[widths > 0])  # a serif would be wider than the stem
    assert family in ("Arial", "Helvetica") or "Such" in warnings[0]
