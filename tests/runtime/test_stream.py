import cv2
import numpy as np
import pytest
from PIL import Image

from livetee.runtime.onnx_session import Network
from livetee.runtime.temporal_filter import TemporalFilter

RED, BLUE = (np.full((64, 64, 3), color, np.uint8) for color in ((220, 30, 30), (30, 30, 220)))
CHECKER = np.kron(np.indices((12, 12)).sum(axis=0)[..., None] % 2, np.full((32, 32, 3), 255)).astype(np.uint8)


def erode_mask(mask):
    return cv2.erode(mask.astype(np.uint8), np.ones((9, 9))) > 0


def shows_design(frame, mask, design):
    return np.percentile(np.abs(frame[erode_mask(mask)] - 0.9 * design[0, 0]), 99) < 30


def add_noise(frame, seed):
    return cv2.add(frame, np.random.default_rng(seed).normal(0, 2.5, frame.shape), dtype=cv2.CV_8U)


@pytest.mark.parametrize("speed", [14, 70])
def test_a_moving_print_is_tracked_without_lag(tee, make_test_frame, speed):
    stream = tee.stream(RED)
    for step in range(5):
        frame, uv, mask = make_test_frame(center=(190 + speed * step, 240), degrees=4 * step, side=320)
        before, output = frame.copy(), stream(frame)
        assert shows_design(output, mask, RED) and np.array_equal(frame, before)
        assert np.median(np.linalg.norm(stream.surfaces[0].uv - uv, axis=-1)[mask]) < 0.002
        is_outside = cv2.dilate(mask.astype(np.uint8), np.ones((33, 33))) == 0
        assert np.array_equal(output[is_outside], frame[is_outside])


@pytest.mark.parametrize(
    "next_pose",
    [{"degrees": 170}, {"mirrored": True}, {"side": 80, "size": (1280, 720), "center": (900, 300)}],
)
@pytest.mark.parametrize("hidden_frame_count", [0, 2])
def test_a_lost_print_is_redetected_in_one_frame_without_stale_output(
    tee, make_test_frame, next_pose, hidden_frame_count
):
    stream, blank = tee.stream(RED), np.full((480, 640, 3), 90, np.uint8)
    stream(make_test_frame()[0])
    for _ in range(hidden_frame_count):
        assert np.array_equal(stream(blank), blank)
    frame, _, mask = make_test_frame(**next_pose)
    assert shows_design(stream(frame), mask, RED)


def test_a_second_print_is_detected(tee, make_test_frame):
    first, (second, _, mask) = make_test_frame()[0], make_test_frame(side=180, degrees=-70)
    stream = tee.stream(RED)
    stream(np.hstack([first, np.zeros_like(second)]))
    output = [stream(np.hstack([first, second])) for _ in range(30)][-1]
    assert len(stream.surfaces) == 2 and shows_design(output[:, 640:], mask, RED)


def test_a_still_scene_does_not_flicker_while_a_corner_of_it_moves(tee, make_test_frame):
    (frame, _, mask), stream, output = make_test_frame(degrees=10), tee.stream(CHECKER), []
    for step in range(16):
        moving = cv2.circle(frame.copy(), (200 + 2 * step, 380), 30, (190, 140, 115), -1)
        output.append(stream(add_noise(moving, step)))
        assert np.abs(output[-1][365, 200 + 2 * step].astype(int) - (190, 140, 115)).max() < 15
    assert np.percentile(np.std(output, axis=0)[:270][mask[:270]], 99) <= 2.5


def test_the_temporal_filter_does_not_delay_a_slow_drift_or_fade(tee, make_test_frame):
    stream, unfiltered = tee.stream(CHECKER), tee.stream(CHECKER)
    for x in range(316, 320):  # the first frame is refined further, and the next ones converge from it
        for current_stream in (stream, unfiltered):
            current_stream(make_test_frame(center=(x, 240))[0])
    for step in range(20):
        frame, uv, mask = make_test_frame(center=(320 + 0.1 * step, 240))
        frame = add_noise(cv2.convertScaleAbs(frame, alpha=1 - 0.005 * step), step)
        output = stream(frame)
        unfiltered._temporal_filter = None  # both streams have the same keyframes
        assert np.abs(output.astype(int) - unfiltered(frame))[mask].mean() < 3
        assert 260 * np.median(np.linalg.norm(stream.surfaces[0].uv - uv, axis=-1)[mask]) < 0.2
        assert output[erode_mask(mask)].mean() == pytest.approx(0.9 * (1 - 0.005 * step) * 127.5, abs=8)
        output[:] = 0  # the caller may modify the output


def test_the_design_is_switched_on_a_still_scene(tee, make_test_frame):
    (frame, _, mask), stream = make_test_frame(), tee.stream(RED)
    stream(frame)
    stream.switch(BLUE)
    assert shows_design(stream(frame), mask, BLUE)


def test_an_animation_follows_the_frame_timestamps(tee, make_test_frame, tmp_path):
    Image.fromarray(RED).save(tmp_path / "a.gif", append_images=[Image.fromarray(BLUE)], duration=[100, 300])
    (frame, _, mask), stream = make_test_frame(), tee.stream(tmp_path / "a.gif")
    assert [shows_design(stream(frame), mask, RED) for _ in range(5)] == [True] * 3 + [False] * 2
    assert shows_design(stream(frame, 8.05), mask, RED) and shows_design(stream(frame, 8.35), mask, BLUE)
    assert shows_design(tee.apply(frame, tmp_path / "a.gif"), mask, RED)


def test_the_cloth_color_persists_while_no_cloth_is_visible(tee, make_test_frame):
    stream = tee.stream(np.zeros((8, 8, 4), np.uint8))
    for side in (300, 330, 365, 400, 440, 480, 500):
        output = stream(make_test_frame(center=(240, 240), side=side, size=(480, 480))[0])
    assert np.abs(output[200:280, 200:280].mean(axis=(0, 1)) - 0.9 * np.array([90, 120, 150])).max() < 12


def test_window_jitter_does_not_reset_the_temporal_filter(make_test_frame):
    (rgb, _, _), output = make_test_frame(), []
    temporal_filter = TemporalFilter(rgb)
    for value, top in enumerate((104, 95, 104, 87)):
        frame, window = rgb.copy(), np.s_[top:380, 180:460]
        frame[window] = value
        temporal_filter(rgb, frame, [(window, np.full(frame[window].shape[:2], 255, np.uint8))], 260)
        output.append(frame[110:370, 190:450].max())
    assert output == [0] * 4


def count_network_runs(monkeypatch):
    runs, run_network = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda *inputs: runs.append(1) or run_network(*inputs))
    return runs


def test_a_moving_print_is_mostly_drawn_from_keyframes_and_as_well(tee, make_test_frame, monkeypatch):
    stream, runs, reused_count = tee.stream(CHECKER), count_network_runs(monkeypatch), 0
    for step in range(20):
        frame, uv, mask = make_test_frame(
            center=(220 + 7.3 * step, 240), degrees=step, wave=0.01 + 2e-4 * step
        )
        runs.clear()
        output = stream(add_noise(frame, step))
        reused_count += not runs
        assert np.median(np.linalg.norm(stream.surfaces[0].uv - uv, axis=-1)[mask]) < 0.002
    assert reused_count >= 12
    assert np.abs(output.astype(int) - tee.apply(frame, CHECKER))[mask].mean() < 9


def test_a_finger_that_enters_ends_a_keyframe_at_once(tee, make_test_frame):
    (frame, _, _), stream = make_test_frame(), tee.stream(BLUE)
    for _ in range(8):
        stream(frame)
    covered = cv2.line(frame.copy(), (320, 480), (320, 330), (190, 140, 115), 22)
    assert np.abs(stream(covered)[345, 320].astype(int) - (190, 140, 115)).max() < 15
