import cv2
import numpy as np
import pytest

from livetee.media.image_io import write_photo

CLOTH = (200, 205, 210)


@pytest.fixture(scope="session")
def print_pixels():
    """A 200 x 160 px photo of lettering and shapes on cloth."""
    pixels = np.full((160, 200, 3), CLOTH, np.uint8)
    cv2.putText(pixels, "RIVER", (10, 50), cv2.FONT_HERSHEY_DUPLEX, 1.9, (20, 20, 90), 5, cv2.LINE_AA)
    cv2.circle(pixels, (48, 108), 34, (190, 30, 30), 9, cv2.LINE_AA)
    cv2.fillPoly(pixels, [np.array([[28, 122], [66, 116], [44, 88]])], (20, 20, 20), cv2.LINE_AA)
    cv2.putText(pixels, "74", (98, 112), cv2.FONT_HERSHEY_TRIPLEX, 2, (120, 30, 110), 4, cv2.LINE_AA)
    cv2.putText(pixels, "club", (98, 148), cv2.FONT_HERSHEY_DUPLEX, 1.3, (20, 20, 20), 3, cv2.LINE_AA)
    return pixels


@pytest.fixture(scope="session")
def make_shirt_frame(print_pixels):
    """A factory of 400 x 300 px frames, darker to the right, with the print's top left at each position."""

    def render_frame(*positions, size=(400, 300)):
        frame = np.full((*size[::-1], 3), CLOTH, np.uint8)
        for x, y in positions:
            frame[y : y + 160, x : x + 200] = print_pixels
        return (frame * np.linspace(1, 0.7, size[0])[:, None]).round().astype(np.uint8)

    return render_frame


@pytest.fixture
def shirt_directory(tmp_path, print_pixels, make_shirt_frame):
    """Has print.png, green.png, and photo.png, in which the print's box is 100,70,200,160."""
    write_photo(tmp_path / "print.png", print_pixels)
    write_photo(tmp_path / "photo.png", make_shirt_frame((100, 70)))
    write_photo(tmp_path / "green.png", np.full((160, 200, 3), (30, 220, 30), np.uint8))
    return tmp_path


@pytest.fixture
def run_command(run, shirt_directory):
    """Runs a command in `shirt_directory`, checks that it succeeds silently, and returns its stdout."""

    def run_and_check(command):
        result = run(*command.split(), cwd=shirt_directory)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run_and_check


@pytest.fixture
def get_error_line(run, shirt_directory):
    """Runs a command that must fail with one line and change no file in `shirt_directory`."""

    def read_files():
        return {path: path.is_file() and path.read_bytes() for path in shirt_directory.rglob("*")}

    def run_and_check(command):
        files = read_files()
        result = run(*command.split(), cwd=shirt_directory)
        (line,) = result.stderr.splitlines()
        assert result.returncode == 1 and read_files() == files
        return line

    return run_and_check
