"""Detection of many, small and monochrome prints."""

import cv2
import numpy as np
import pytest

from livetee.errors import LiveteeError

WHITE = np.full((8, 8, 3), 255, np.uint8)


def test_twenty_prints_are_all_found(tee, make_test_frame):
    tiles = [make_test_frame((100, 100), 120, 17 * index, (200, 200))[0] for index in range(20)]
    frame = np.vstack([np.hstack(tiles[start : start + 5]) for start in range(0, 20, 5)])
    assert len(tee.find_surfaces(frame)) == 20


def test_a_small_print_is_found_beside_a_large_one_in_photos_and_video(tee, make_test_frame):
    frame = make_test_frame((500, 500), 700, size=(2400, 1200))[0]
    stream = tee.stream(WHITE)
    stream(frame)
    frame[200:400, 1400:1600] = make_test_frame((100, 100), 80, size=(200, 200))[0]
    assert sorted(round(surface.crop.side, -1) for surface in tee.find_surfaces(frame)) == [80, 700]
    for _ in range(40):
        stream(frame)
    assert len(stream.surfaces) == 2


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.85, 0.65)])
@pytest.mark.parametrize("pose", [{}, {"degrees": 130, "mirrored": True, "side": 150}])
def test_a_monochrome_print_is_replaced_in_the_frames_tones(tee, make_test_frame, tint, pose):
    frame, _, mask = make_test_frame(**pose)
    frame[225:255, :320] = 128  # an occluder
    frame = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None] * np.array(tint)).astype(np.uint8)
    mask[225:255, :320] = False
    inner = cv2.erode(mask.view(np.uint8), np.ones((15, 15), np.uint8)).view(bool)
    for result in (tee.apply(frame, WHITE), tee.stream(WHITE)(frame)):
        assert np.percentile(np.abs(result[inner] - 230 * np.array(tint)), 99) < 25
        assert np.abs(result[235:245, :310].astype(int) - frame[235:245, :310]).mean() < 2


def test_a_compressed_sepia_clip_is_searched(tee, make_test_frame):
    sepia = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])
    frame = cv2.imdecode(
        cv2.imencode(".jpg", cv2.transform(make_test_frame()[0], sepia))[1], cv2.IMREAD_COLOR
    )
    stream = tee.stream(WHITE)
    for rgb in [np.zeros_like(frame)] + [frame] * 7:
        stream(rgb)
    assert len(stream.surfaces) == 1


def test_a_dim_color_photo_keeps_the_designs_color(tee, make_test_frame):
    red, green, _ = tee.apply(make_test_frame()[0] // 6, np.full((8, 8, 3), (250, 20, 20), np.uint8))[
        240, 320
    ]
    assert red > 2 * green


def test_a_box_may_be_an_array(tee, make_test_frame):
    frame, box = make_test_frame()[0], np.array([190, 110, 260, 260])
    assert np.array_equal(tee.stream(WHITE, box)(frame), tee.stream(WHITE, tuple(box))(frame))
    assert np.array_equal(tee.mockup(frame, WHITE, box), tee.mockup(frame, WHITE, box.tolist()))
    with pytest.raises(LiveteeError, match="four numbers"):
        tee.apply(frame, WHITE, box[:3])


def test_the_smallest_prints_are_found_in_a_12_megapixel_photo(tee, make_test_frame):
    """One is mirrored, and two touch the photo's corners."""
    frame = np.full((3024, 4032, 3), 128, np.uint8)
    corners = [(0, 0), (1976, 1472), (3952, 2944)]
    for index, (left, top) in enumerate(corners):
        tile = make_test_frame((40, 40), 56, 20 * index, (80, 80), mirrored=index == 1)[0]
        frame[top : top + 80, left : left + 80] = tile
    centers = sorted(tuple(surface.crop.center_point) for surface in tee.tracker.search_frame(frame))
    assert np.array(centers) == pytest.approx(np.add(corners, 40), abs=4)
