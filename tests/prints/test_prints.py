import cv2
import numpy as np
import pytest

from livetee.media.image_io import read_rgb
from livetee.prints.base_print import draw_base_print
from livetee.prints.trackability import MIN_SCORE, WARNING_SCORE, score_print
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY


def test_the_bundled_print_matches_the_generated_base_print():
    assert (
        np.abs(draw_base_print().astype(int) - read_rgb(BUNDLED_WEIGHTS_DIRECTORY / "print.png")).mean() < 0.1
    )


def test_the_bundled_weights_are_under_12_mb():
    assert sum(path.stat().st_size for path in BUNDLED_WEIGHTS_DIRECTORY.iterdir()) < 12e6


def test_the_base_print_scores_well():
    assert score_print(draw_base_print(256)).describe_weakness(WARNING_SCORE) is None


@pytest.mark.parametrize(
    ("image", "expected_weakness"),
    [
        (np.full((200, 200, 3), 200, np.uint8), "too plain"),
        (cv2.circle(np.zeros((200, 300, 3), np.uint8), (90, 90), 20, (255, 0, 0), -1), "too plain"),
        (np.tile(draw_base_print(256)[:64, :64], (5, 5, 1)), "too repetitive"),
        (
            np.dstack([(np.indices((240, 240)) // 30).sum(axis=0) % 2 * 255] * 3).astype(np.uint8),
            "too repetitive",
        ),
    ],
)
def test_an_untrackable_print_reports_its_weakness(image, expected_weakness):
    assert expected_weakness in score_print(image).describe_weakness(MIN_SCORE)
