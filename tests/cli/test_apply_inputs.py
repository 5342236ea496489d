"""Directories, paths and URLs as arguments."""

import numpy as np
import pytest
from media_files import decode_clip, make_frames, write_clip
from PIL import Image
from processes import free_port

from livetee.media.image_io import read_rgb, write_photo


def test_no_file_of_a_directory_is_skipped_or_overwritten_silently(run, tmp_path):
    (source := tmp_path / "in").mkdir()
    (source / "album").mkdir()
    for name in ("a.gif", "b.jp2", "c.jfif"):
        Image.fromarray(make_frames()[0]).save(source / name)
    write_clip(source / "clip.avi", make_frames(3))
    write_clip(source / "clip.avi.mp4", make_frames(5))
    for name in ("0-broken.mp4", "notes.txt", ".DS_Store"):
        (source / name).write_text("text")
    write_photo(tmp_path / "out" / "a.gif", make_frames()[1])

    result = run("apply", "in", "--design", "tide", "-o", "out", cwd=tmp_path)
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert result.returncode == 1 and names == [
        "a.gif",
        "b.jp2.png",
        "c.jfif",
        "clip.avi-2.mp4",
        "clip.avi.mp4",
    ]
    assert [len(decode_clip(tmp_path / "out" / name)) for name in names[3:]] == [3, 5]
    for name, line in zip(
        (".DS_Store", "album", "notes.txt", "0-broken.mp4"), result.stderr.splitlines(), strict=True
    ):
        assert name in line
    assert "a.gif (overwritten)" in result.stdout


def test_a_tilde_is_expanded_and_trim_fills_the_print(run, tmp_path, make_test_frame):
    design = np.zeros((400, 400, 4), np.uint8)
    design[20:60, 20:60] = (70, 200, 70, 255)
    write_photo(tmp_path / "home" / "design.png", design)
    write_photo(tmp_path / "home" / "photo.png", make_test_frame()[0])
    arguments = ("apply", "~/photo.png", "--design", "~/design.png", "--trim", "-o", "~/out.png")
    assert run(*arguments, cwd=tmp_path, HOME=str(tmp_path / "home")).returncode == 0
    assert (
        np.abs(read_rgb(tmp_path / "home" / "out.png")[140:340, 220:420] - np.array([63, 180, 63])).mean()
        < 10
    )
    assert not (tmp_path / "~").exists()


@pytest.mark.parametrize("command", [("live",), ("apply", "-o", "out.mp4")])
@pytest.mark.parametrize(
    "url", ["rtsp://me:SECRET@{}/x", "rtsp://me:SEC/RET@{}/x", "http://{}/x?password=SECRET"]
)
def test_a_password_is_not_printed(run, tmp_path, command, url):
    # With an unescaped '/', FFmpeg parses the user name as the host, so the name is a loopback address too.
    url = url.replace("me:", "127.0.0.1:").format(f"127.0.0.1:{free_port()}")
    result = run(*command, url, "--design", "tide", cwd=tmp_path, no_proxy="*")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "/x" in line and "SEC" not in line and "RET" not in line
