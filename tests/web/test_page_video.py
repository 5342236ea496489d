"""The page's clips and live view, and its token."""

import io
import signal

import av
import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from web.app_page import GREENNESS_SCRIPT, SCREENS, find_green_bounds

PRINT_CORNERS = (0.29, 0.22), (0.71, 0.78)
EXPOSE_CAMERA = """const devices = navigator.mediaDevices ?? {}, start = devices.getUserMedia?.bind(devices);
    devices.getUserMedia = async options => window.stream = await start(options)"""


def read_last_frame(download):
    with av.open(download.path()) as container:
        return list(container.decode(video=0))[-1].to_image()


def test_a_clip_has_sound_a_seek_bar_an_editor_and_a_picker(app, clip_directory, green_png):
    app.upload_design("green.png", green_png)
    app.drop_file("#stage", "clip.mp4", (clip_directory / "clip.mp4").read_bytes())
    app.wait_for_hint("Pause to move the design")
    app.wait_for_green("#after video")
    app["#sound"].click()
    assert app["#compare video"].evaluate_all("videos => videos.map(v => [v.muted, v.paused])") == [
        [False, False],
        [True, False],
    ]
    assert app["#after video"].evaluate("video => video.webkitAudioDecodedByteCount") > 0
    app["#seek"].fill("0.2")
    expect(app["#play"]).to_have_text("Play")
    assert app["#compare video"].evaluate_all("videos => videos.map(v => v.currentTime)") == [0.2, 0.2]

    app.pick_print(*PRINT_CORNERS)
    expect(app["#editor"]).to_be_visible()
    app.drag_pointers(((0.5, 0.5), (0.6, 0.5)))
    bounds = find_green_bounds(read_last_frame(app.download_file()))
    assert bounds == pytest.approx([0.39, 0.22, 0.81, 0.78], abs=0.04)

    app.upload_file("#source", "clip.avi", (clip_directory / "clip.avi").read_bytes())
    app.wait_for_hint("Pause to move the design")
    app.wait_for_green("#after video")
    assert app["#before video"].evaluate("video => video.videoWidth") == 640
    assert app["#before video"].evaluate(GREENNESS_SCRIPT) < 40


def test_a_clip_shows_its_progress_and_can_be_cancelled(app, app_server, make_test_frame):
    frame = av.VideoFrame.from_ndarray(make_test_frame(center=(160, 120), side=130, size=(320, 240))[0])
    with av.open(content := io.BytesIO(), "w", format="mp4") as writer:
        video = writer.add_stream("libx264", 60, {"preset": "ultrafast"}, width=320, height=240)
        frame = frame.reformat(format="yuv420p")
        for frame.pts in range(3000):
            writer.mux(video.encode(frame))
        writer.mux(video.encode(None))
    app.upload_file("#source", "long.mp4", content.getvalue())
    for _ in range(2):  # the second request needs the slot that the first one had
        expect(app["#progress-bar[value]"]).to_be_in_viewport()
        assert 0 < float(app["#progress-bar"].get_attribute("value")) < 1
        with app.page.expect_request("**/api/progress/*") as poll:
            pass
        app["#cancel"].click()
        app.wait_for_hint("Cancelled")
        expect(app["#download"]).to_be_disabled()
        while httpx.get(poll.value.url, trust_env=False).status_code == 200:
            app.page.wait_for_timeout(50)
        assert not list(app_server.temporary_path.iterdir())
        app["#resume"].click()
    app["#cancel"].click()


@pytest.mark.parametrize("screen", SCREENS)
def test_the_live_view_is_edited_recorded_and_relayed(open_app, app_server, screen, green_png):
    app = open_app(app_server, screen, init_script=EXPOSE_CAMERA)
    app.page.get_by_text("Live camera").click()
    app.page.context.grant_permissions([])
    app["#camera"].click()
    app.wait_for_error("#stage-error", "icon left of the address bar")
    app.start_camera()
    app.drop_file("#design-gallery", "green.png", green_png)
    app.wait_for_green("#screen")
    output = app.open_output_page(app_server)
    output.wait_for_green("#screen")
    assert output["body"].inner_text() == ""

    app.pick_print(*PRINT_CORNERS)
    expect(app.page.get_by_role("radio", name="Print 1")).to_be_checked()
    app.wait_for_hint()
    app.drag_pointers(((0.5, 0.5), (0.6, 0.5)))
    app["#record"].click()
    for _ in range(200):
        if find_green_bounds(app.capture_element())[2] > 0.77:
            break
    app.page.wait_for_timeout(1500)
    app["#record"].click()
    bounds = find_green_bounds(read_last_frame(app.download_file("#download-recording")))
    assert np.allclose(bounds, [0.39, 0.22, 0.81, 0.78], atol=0.05)

    second_tab = type(app)(app.page.context.new_page(), app.has_touch)
    second_tab.page.goto(app_server.url)
    second_tab.start_camera()
    app.wait_for_error("#stage-error", "Another tab")
    expect(app["#screen"]).to_be_hidden()
    output.wait_for_green("#screen")
    second_tab.page.evaluate("stream.getTracks()[0].stop()")
    second_tab.wait_for_error("#stage-error", "The camera stopped")
    expect(second_tab["#rate"]).to_be_hidden()
    expect(output["#screen"]).to_have_attribute("width", "0")


def test_the_token_is_requested_and_a_stalled_server_stops_the_live_view(
    open_app, start_server, tmp_path, green_png
):
    def enter_token(app, token):
        app.page.get_by_label("Token", exact=True).fill(token)
        app.page.get_by_role("button", name="Continue").click()

    with start_server(tmp_path, LIVETEE_TOKEN=(token := "a" * 16)) as server:
        apps, outputs = [open_app(server, screen) for screen in SCREENS], []
        for app in apps:
            enter_token(app, "wrong")
            app.wait_for_error("#token-error", "not valid")
            enter_token(app, f"{server.url}/?token={token}")
            app.wait_for_load()
            app.page.reload()  # with the cookie only
            app.upload_design("green.png", green_png)
            app.start_camera()
            assert token not in app["#obs"].get_attribute("href") + app.page.url
            outputs.append(app.open_output_page(server))
            outputs[-1].wait_for_green("#screen")
        server.process.send_signal(signal.SIGSTOP)
        try:
            for app, output in zip(apps, outputs, strict=True):
                app.wait_for_error("#stage-error", "has not responded for 10 s")
                expect(app["#rate"]).to_be_hidden()
                expect(output["#screen"]).to_have_attribute("width", "0")
        finally:
            server.process.send_signal(signal.SIGCONT)

    with start_server(tmp_path, LIVETEE_TOKEN=(token := "b" * 16), PORT=str(httpx.URL(server.url).port)):
        for app in apps:
            app.page.get_by_role("button", name="Retry").click()
            enter_token(app, token)
            app["#camera"].click()
            app.wait_for_green("#screen")
            app["#camera"].click()
