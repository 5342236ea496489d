import io
import json

import numpy as np
import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect


@pytest.fixture
def connect_websocket(app_server):
    return lambda path="live", **options: connect(f"ws{app_server.url[4:]}/api/{path}", proxy=None, **options)


@pytest.fixture(scope="module")
def jpeg_frame(make_test_frame, encode_image):
    return encode_image(make_test_frame()[0], "JPEG")


def exchange_frame(camera, jpeg_frame):
    camera.send(jpeg_frame)
    return json.loads(camera.recv(30)), camera.recv(30)


def test_designs_switch_and_only_viewers_of_the_room_receive_frames(
    connect_websocket, jpeg_frame, green_png, app_server
):
    with connect_websocket("watch?room=a") as viewer, connect_websocket("watch?room=b") as other_viewer:
        with connect_websocket("live?room=a") as camera:
            report, first = exchange_frame(camera, jpeg_frame)
            assert report == {"frame": 1, "prints": 1} and viewer.recv(30) == first
            camera.send('{"upload": "green.png"}')
            camera.send(green_png)
            second = exchange_frame(camera, jpeg_frame)[1]
            assert np.abs(np.array(Image.open(io.BytesIO(second)))[240, 320] - [63, 180, 63]).max() < 15
            assert viewer.recv(30) == second != first
        assert viewer.recv(30) == b"" and not list(app_server.temporary_path.iterdir())
        with pytest.raises(TimeoutError):
            other_viewer.recv(0)


def test_late_frames_are_dropped(connect_websocket, jpeg_frame):
    with connect_websocket() as camera:
        for _ in range(200):
            camera.send(jpeg_frame)
        frame_numbers = [0]
        while frame_numbers[-1] < 200:
            frame_numbers.append(json.loads(camera.recv(30))["frame"])
            camera.recv(30)
    assert len(frame_numbers) < 100


def test_an_invalid_message_returns_an_error_and_the_socket_stays_open(connect_websocket, jpeg_frame):
    with connect_websocket() as camera:
        for message, cause in (
            (b"hello", "not an image"),
            ("[", "send {"),
            ('{"design": "../x"}', "no design"),
        ):
            camera.send(message)
            assert cause in json.loads(camera.recv(30))["error"]
        assert exchange_frame(camera, jpeg_frame)[0]["prints"] == 1


def test_a_third_camera_is_closed_with_code_1013(connect_websocket, jpeg_frame):
    with connect_websocket() as first, connect_websocket() as second:
        assert exchange_frame(first, jpeg_frame) == exchange_frame(second, jpeg_frame)
        with connect_websocket() as third, pytest.raises(ConnectionClosed, match="1013"):
            third.recv(30)


@pytest.mark.parametrize("path", ["live", "watch"])
def test_a_cross_origin_connection_is_rejected(connect_websocket, path):
    with pytest.raises(InvalidStatus, match="403"):
        connect_websocket(path, origin="https://shop.example")


def test_a_print_and_a_placement_apply_to_one_connection(
    connect_websocket, own_print, own_photo, encode_image, green_png
):
    frame = encode_image(own_photo, "JPEG")
    with connect_websocket() as camera, connect_websocket() as other_camera:
        for message in ('{"upload": "green.png"}', green_png, '{"print": "a.png"}', encode_image(own_print)):
            camera.send(message)
        camera.send('{"placement": {"scale": 0.4, "offset": [0.25, 0], "rotate": 0}}')
        for messages, cause in (
            (['{"print": "plain.png"}', green_png], "the print has"),
            (['{"placement": {"scale": 0, "offset": [0, 0], "rotate": 0}}'], "scale is 0"),
        ):
            for message in messages:
                camera.send(message)
            assert cause in json.loads(camera.recv(30))["error"]
        report, jpeg = exchange_frame(camera, frame)
        assert np.allclose(report["reference"]["matrix"], [[0.375, 0, 0.3125], [0, 0.5, 0.25]], atol=0.02)
        greenness = np.array(Image.open(io.BytesIO(jpeg)))[240, [260, 380]] @ [-1, 1, 0]
        assert greenness[0] < 30 < greenness[1]
        assert exchange_frame(other_camera, frame)[0] == {"frame": 1, "prints": 0}
        camera.send('{"print": null}')
        assert exchange_frame(camera, frame)[0]["prints"] == 0


def test_a_new_camera_replaces_the_one_in_its_room_even_at_capacity(connect_websocket, jpeg_frame):
    with connect_websocket("live?room=c") as first, connect_websocket() as unrelated:
        first.send(jpeg_frame)
        with connect_websocket("live?room=c") as second:
            assert exchange_frame(second, jpeg_frame) == exchange_frame(unrelated, jpeg_frame)
            with pytest.raises(ConnectionClosed, match="4000"):
                for _ in range(3):
                    first.recv(30)
