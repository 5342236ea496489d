import shutil

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from livetee.errors import LiveteeError
from livetee.media.designs import Playback, is_animated, read_still

LEVELS, STARTS, DURATION = (20, 120, 220), (0, 200, 300), 400  # times in milliseconds
SVG = """<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="40mm" height="20mm" viewBox="0 0 4 2">
<title>Été</title><rect width="2" height="2" fill="#c83c1e"/></svg>"""


@pytest.fixture(scope="module", params=[".gif", ".webp", ".png", ".mkv"])
def animation_path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("animation") / f"design{request.param}"
    first, *other_images = images = [Image.new("RGB", (32, 32), (level,) * 3) for level in LEVELS]
    if request.param != ".mkv":
        first.save(path, save_all=True, append_images=other_images, duration=[200, 100, 100], lossless=True)
        return path
    with av.open(path, "w") as clip:
        video = clip.add_stream("libx264", 10, width=32, height=32)
        for image in (first, *images):
            clip.mux(video.encode(av.VideoFrame.from_image(image)))
        clip.mux(video.encode(None))
    return path


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=6))
def test_an_animation_loops_and_can_be_read_at_any_time(animation_path, times):
    playback = Playback(animation_path)
    for time in times:
        expected = LEVELS[np.searchsorted(STARTS, time % DURATION, "right") - 1]
        assert abs(int(playback.get_frame_at(time / 1000)[9, 9, 0]) - expected) < 4


def test_read_still_rejects_an_animation(animation_path):
    with pytest.raises(LiveteeError, match="animated"):
        read_still(animation_path)


def test_a_multi_picture_jpeg_is_not_animated(tmp_path):
    Image.new("RGB", (32, 32)).save(tmp_path / "a.jpg", "MPO", append_images=[Image.new("RGB", (8, 8))])
    assert not is_animated(tmp_path / "a.jpg")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_svg_is_rasterized_at_2048_px_with_alpha(tmp_path, encoding):
    (tmp_path / "знак 1.SVG").write_text(SVG, encoding, newline="\r\n")
    pixels = read_still(tmp_path / "знак 1.SVG")
    assert np.allclose(pixels.shape, (1024, 2048, 4), rtol=0.01)
    assert (pixels[9:-9, 9:1010] == (200, 60, 30, 255)).all() and not pixels[:, 1040:, 3].any()


@pytest.mark.skipif(not shutil.which("fc-match"), reason="the system has no fonts")
@pytest.mark.parametrize("font", ["", 'font-family="sans-serif"', 'font-family="No Such Font"'])
def test_svg_text_is_rendered(tmp_path, font):
    (tmp_path / "a.svg").write_text(
        SVG.replace("<rect", f'<text x="2.2" y="1" font-size="1" {font}>Hi</text><rect'), "utf-8"
    )
    assert read_still(tmp_path / "a.svg")[:, 1040:, 3].any()


@pytest.mark.parametrize("content", [b"", SVG[:90].encode(), b"<html/>"])
def test_the_error_for_an_invalid_svg_names_the_file(tmp_path, content):
    (tmp_path / "a.svg").write_bytes(content)
    with pytest.raises(LiveteeError, match=r"cannot draw .*a\.svg"):
        read_still(tmp_path / "a.svg")
