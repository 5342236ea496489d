import base64
import io
import re
import socket
import ssl
import time
from collections import Counter
from contextlib import ExitStack

import av
import cv2
import httpx
import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from livetee.web.limits import MAX_CONCURRENT_PHOTOS

SVG = """<svg xmlns="http://www.w3.org/2000/svg" xmlns:l="http://www.w3.org/1999/xlink"
    viewBox="0 0 9 9">{}</svg>"""


def create_client(server, **options):
    return httpx.Client(base_url=server.url, trust_env=False, timeout=60, **options)


@pytest.fixture
def http_client(app_server):
    with create_client(app_server) as client:
        yield client
    assert not list(app_server.temporary_path.iterdir())


def decode_response(response):
    assert response.status_code == 200, response.text
    return np.array(Image.open(io.BytesIO(response.content)))


def is_green(image):
    return np.abs(image[200:280, 280:360] - np.array([63, 180, 63])).mean() < 12


def test_apply_matches_the_python_interface(http_client, tee, make_test_frame, print_photo, green_png):
    response = http_client.post(
        "/api/apply", files={"photo": ("../../a b.png", print_photo), "design": ("<b>.png", green_png)}
    )
    assert np.array_equal(
        decode_response(response),
        tee.apply(make_test_frame()[0], np.array(Image.open(io.BytesIO(green_png)))),
    )
    assert (response.headers["content-type"], response.headers["x-livetee-prints"]) == ("image/png", "1")


def test_every_listed_design_has_a_thumbnail_and_applies_by_name(http_client, make_test_frame, encode_image):
    jpeg, results = encode_image(make_test_frame()[0], "JPEG"), set()
    names = [design["name"] for design in http_client.get("/api/designs").json()]
    for name in names:
        assert decode_response(http_client.get(f"/api/designs/{name}")).std() > 20
        response = http_client.post(
            "/api/apply", files={"photo": jpeg}, data={"design": name, "box": "190,110,260,260"}
        )
        assert response.headers["content-type"] == "image/jpeg"
        results.add(response.content)
    assert len(results) == len(names) >= 4


def test_a_photo_with_no_print_is_returned_unchanged(http_client, green_png):
    response = http_client.post("/api/apply", files={"photo": green_png}, data={"design": "tide"})
    assert response.headers["x-livetee-prints"] == "0" and (decode_response(response) == (70, 200, 70)).all()


def test_a_clip_is_returned_as_mp4(http_client, clip_directory, green_png):
    response = http_client.post(
        "/api/apply/video", files={"video": (clip_directory / "clip.mp4").read_bytes(), "design": green_png}
    )
    with av.open(io.BytesIO(response.content)) as container:
        assert [is_green(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)] == [
            True
        ] * 8


def test_invalid_requests_return_a_status_and_the_cause(
    http_client, app_server, print_photo, encode_image, tmp_path
):
    (tmp_path / "secret.png").write_bytes(print_photo)
    huge = io.BytesIO()
    Image.new("1", (8000, 7000)).save(huge, "PNG")
    for files, data, status, cause in [
        ({"photo": b"hello"}, {"design": "tide"}, 422, "the photo is not an image"),
        (
            {"photo": b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"},
            {"design": "tide"},
            422,
            "not an image",
        ),
        ({"photo": print_photo[:3000]}, {"design": "tide"}, 422, "cannot read the photo: it is damaged"),
        ({"photo": print_photo, "design": b""}, {}, 422, "the design is not an image"),
        ({"photo": print_photo, "design": ("a.svg", b"<svg")}, {}, 422, "the design: the SVG is invalid"),
        ({"photo": print_photo}, {}, 422, "design: Field required"),
        ({"design": print_photo}, {"photo": "text"}, 422, "photo: "),
        (
            {"photo": print_photo},
            {"design": "tide", "box": "1,2,nan,4"},
            422,
            "the box must be on the 640x480",
        ),
        ({"photo": print_photo}, {"design": str(tmp_path / "secret.png")}, 404, "no design named"),
        ({"photo": huge.getvalue()}, {"design": "tide"}, 413, "more than 52 megapixels"),
        ({"photo": bytes(41 * 10**6)}, {"design": "tide"}, 413, "larger than 40 MB"),
    ]:
        response = http_client.post("/api/apply", files=files, data=data)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
        assert str(app_server.temporary_path) not in response.text


def test_a_clip_over_the_duration_limit_is_rejected(http_client):
    with av.open(content := io.BytesIO(), "w", format="matroska") as writer:
        video = writer.add_stream("libx264", 1, width=16, height=16)
        for _ in range(70):
            writer.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        writer.mux(video.encode(None))
    response = http_client.post(
        "/api/apply/video", files={"video": content.getvalue()}, data={"design": "tide"}
    )
    assert (response.status_code, response.json()["detail"]) == (
        413,
        "the video is longer than 60 s; shorten it",
    )


@pytest.mark.parametrize(
    "svg",
    [
        SVG.format('<image width="9" height="9" href="PATH"/>'),
        SVG.format('<filter id="f"><feImage l:href="PATH"/></filter><path d="M0 0h9v9H0" filter="url(#f)"/>'),
        '<!DOCTYPE svg [<!ENTITY e \'<image width="9" height="9" href="PATH"/>\'>]>' + SVG.format("&e;"),
    ],
)
def test_an_svg_cannot_read_a_file(http_client, print_photo, green_png, tmp_path, svg):
    def post_svg(link):
        return http_client.post(
            "/api/apply", files={"photo": print_photo, "design": ("a.svg", svg.replace("PATH", link))}
        )

    (tmp_path / "secret.png").write_bytes(green_png)
    assert "links to another file" in post_svg(str(tmp_path / "secret.png")).json()["detail"]
    assert is_green(
        decode_response(post_svg(f"data:image/png;base64,{base64.b64encode(green_png).decode()}"))
    )


def test_a_nested_svg_cannot_read_a_file(http_client, print_photo, green_png, tmp_path):
    (tmp_path / "secret.png").write_bytes(green_png)
    image = SVG.format('<image width="9" height="9" href="{}"/>')
    inner = base64.b64encode(image.format(tmp_path / "secret.png").encode()).decode()
    outer = image.format(f"data:image/svg+xml;base64,{inner}")
    assert not is_green(
        decode_response(
            http_client.post("/api/apply", files={"photo": print_photo, "design": ("a.svg", outer)})
        )
    )


def test_a_playlist_named_like_a_clip_reads_no_file_or_url(http_client, print_photo, clip_directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        for text in (
            playlist.format(clip_directory / "clip.mp4"),
            playlist.format(f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"),
            "ffconcat version 1.0\nfile photo\n",
        ):
            assert (
                http_client.post(
                    "/api/apply", files={"photo": print_photo, "design": ("a.mp4", text)}
                ).status_code
                == 422
            )
            assert (
                http_client.post(
                    "/api/apply/video", files={"video": ("a.m3u8", text)}, data={"design": "tide"}
                ).status_code
                == 422
            )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_oversized_and_excess_uploads_are_rejected_before_the_body(app_server, http_client, green_png):
    def send_headers(length):
        connection = socket.create_connection(("127.0.0.1", httpx.URL(app_server.url).port), timeout=30)
        headers = "Host: localhost\r\nContent-Type: multipart/form-data; boundary=b\r\nExpect: 100-continue"
        connection.sendall(
            f"POST /api/apply HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        return int(connections.enter_context(connection).recv(99).split()[1])

    with ExitStack() as connections:
        assert send_headers(10**9) == 413
        assert [send_headers(1000) for _ in range(MAX_CONCURRENT_PHOTOS + 1)] == [
            100
        ] * MAX_CONCURRENT_PHOTOS + [503]
        assert http_client.get("/healthz").status_code == 200
    assert http_client.get("/readyz").status_code == 200
    assert http_client.post("/api/preview", files={"photo": green_png}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "127.0.0.1.shop.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_host_and_origin_headers_are_rejected(http_client, app_server, headers):
    assert http_client.get("/api/designs", headers=headers).status_code == 403
    assert http_client.get("/api/designs", headers={"Origin": app_server.url}).status_code == 200


def test_the_print_pdf_and_the_openapi_schema_are_served(http_client):
    assert http_client.get("/api/print.pdf?paper=a4").content.startswith(b"%PDF")
    assert "/api/apply" in http_client.get("/openapi.json").json()["paths"]
    assert http_client.get("/api/onboard").json()["state"] == "unavailable"


def test_a_non_loopback_address_requires_the_token(start_server, tmp_path):
    with start_server(tmp_path, "--host", "0.0.0.0") as server, create_client(server) as http_client:
        assert [http_client.get(path).status_code for path in ("/", "/api/designs?token=é", "/healthz")] == [
            401,
            401,
            200,
        ]
        assert (
            http_client.get("/api/designs", headers={"Authorization": f"Bearer {server.token}"}).status_code
            == 200
        )
        assert [
            http_client.get(path).status_code for path in (f"/?token={server.token}", "/api/designs")
        ] == [
            200,
            200,
        ]
        assert http_client.get("/api/designs", headers={"Origin": "https://shop.example"}).status_code == 403

        view_token = http_client.get("/api/view-token?room=a").json()["token"]
        http_client.cookies.clear()
        expected_statuses = {
            "/output?room=a": 200,
            "/output?room=b": 401,
            "/api/designs?room=a": 401,
            "/api/view-token?room=a": 401,
        }
        for path, status in expected_statuses.items():
            assert http_client.get(f"{path}&token={view_token}").status_code == status
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws{server.url[4:]}/api/live?room=a&token={view_token}", proxy=None)


def test_the_phone_option_serves_https_and_prints_a_qr_code(start_server, tmp_path):
    ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ssl_context.check_hostname, ssl_context.verify_mode = False, ssl.CERT_NONE
    with (
        start_server(tmp_path, "--phone", "--host", "127.0.0.1") as server,
        create_client(server, verify=ssl_context) as http_client,
    ):
        assert server.url.startswith("https://") and "█" in server.process.stdout.readline()
        assert [http_client.get(path).status_code for path in ("/", f"/?token={server.token}")] == [401, 200]
    assert not list(server.temporary_path.iterdir())


def test_a_port_in_use_prints_a_one_line_error(app_server, run, tmp_path):
    result = run("serve", cwd=tmp_path, PORT=str(httpx.URL(app_server.url).port))
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "already in use" in result.stderr


def test_metrics_count_photos_and_frames_with_and_without_a_print(
    http_client, make_test_frame, encode_image, green_png, clip_directory
):
    def read_metrics():
        families = text_string_to_metric_families(http_client.get("/metrics").text)
        return Counter(
            {
                (sample.name, *sample.labels.values()): sample.value
                for family in families
                for sample in family.samples
            }
        )

    before = read_metrics()
    for content in (encode_image(make_test_frame()[0]), green_png):
        http_client.post("/api/apply", files={"photo": content}, data={"design": "bolt"})
    http_client.post(
        "/api/apply/video",
        files={"video": (clip_directory / "clip.mp4").read_bytes()},
        data={"design": "bolt"},
    )
    increase = read_metrics() - before
    assert [increase["livetee_frames_total", source] for source in ("photo", "video")] == [2, 8]
    assert [increase["livetee_frames_with_print_total", source] for source in ("photo", "video")] == [1, 8]
    assert increase["livetee_frame_seconds_sum", "photo"] > 0 and 8 < increase["livetee_confidence_sum",] <= 9


def test_a_mockup_takes_a_box_or_a_mask(http_client, encode_image, green_png):
    files = {"photo": encode_image(np.full((200, 200, 3), 200, np.uint8)), "design": ("green.png", green_png)}
    mask = encode_image(np.pad(np.full((120, 120), 255, np.uint8), 40))
    for response in (
        http_client.post("/api/mockup", files=files, data={"box": "40,40,120,120"}),
        http_client.post("/api/mockup", files=files | {"mask": mask}),
    ):
        out = np.asarray(Image.open(io.BytesIO(response.content)))
        assert out[100, 100, 1] > 2 * out[100, 100, 0] and (out[:30] == 200).all()
    named_response = http_client.post(
        "/api/mockup", files={"photo": files["photo"]}, data={"box": "40,40,120,120", "design": "tide"}
    )
    red, _, blue = np.asarray(Image.open(io.BytesIO(named_response.content)))[125:150, 50:150].mean(
        axis=(0, 1)
    )
    assert blue > red + 20
    response = http_client.post("/api/mockup", files=files, data={"box": "300,0,50,50"})
    assert response.status_code == 422 and "outside" in response.json()["detail"]


def test_a_mockup_is_placed_and_recolored_without_a_box(http_client, shirt_photos, green_png):
    files = {"photo": (shirt_photos / "dark.jpg").read_bytes(), "design": green_png}
    layers = http_client.post(
        "/api/layers", files={"photo": files["photo"]}, data={"placement": "left-chest"}
    ).json()
    for offset in (0, -1):
        fields = {"placement": "left-chest", "shirt_color": "#c02020", "offset": f"{offset},0"}
        output = decode_response(http_client.post("/api/mockup", files=files, data=fields)).astype(int)
        center = np.argwhere(output[..., 1] - output[..., 0] > 40).mean(axis=0)[::-1]
        expected = np.dot(layers["reference"]["matrix"], [0.5 + offset, 0.5, 1]) * layers["size"]
        assert center == pytest.approx(expected, abs=3)
        assert output[300, 200] == pytest.approx((192, 32, 32), abs=30)


def test_a_mockup_is_moved_relative_to_its_box(http_client, encode_image):
    files = {
        "photo": encode_image(np.full((400, 400, 3), 200, np.uint8)),
        "design": encode_image(np.full((32, 64, 3), (70, 200, 70), np.uint8)),
    }
    for fields, expected_box in (
        ({"box": "136,96,128,128", "rotate": 90, "scale": 1.5, "offset": "0.5,0.25"}, (216, 96, 96, 192)),
        ({"box": "300,0,100,100", "offset": "0.5,0"}, (350, 25, 50, 50)),  # cut by the photo's edge
    ):
        output = decode_response(http_client.post("/api/mockup", files=files, data=fields)).astype(int)
        is_design = (output[..., 1] - output[..., 0] > 40).view(np.uint8)
        assert cv2.boundingRect(is_design) == pytest.approx(expected_box, abs=8)
    for extra_files, fields, cause in (
        ({}, {}, "no shirt was found"),
        ({}, {"shirt_color": "red"}, "hexadecimal"),
        ({}, {"box": "136,96,128,128", "offset": "4,4"}, "outside the 400x400 photo"),
        ({}, {"scale": 2, "box": "0,0,0,nan"}, "the box must be"),
        ({"mask": files["photo"]}, {"scale": 2}, "add box"),
    ):
        response = http_client.post("/api/mockup", files=files | extra_files, data=fields)
        assert response.status_code == 422 and cause in response.json()["detail"]


def test_an_uploaded_print_applies_to_its_request_only(
    http_client, own_print, own_photo, encode_image, green_png
):
    files = {"photo": encode_image(own_photo), "design": green_png}
    print_field = {"print": encode_image(own_print)}
    metrics = re.findall("livetee_.*", http_client.get("/metrics").text)
    assert is_green(decode_response(http_client.post("/api/apply", files=files | print_field)))
    assert re.findall("livetee_.*", http_client.get("/metrics").text) == metrics
    assert http_client.post("/api/apply", files=files).headers["x-livetee-prints"] == "0"
    mockup = decode_response(
        http_client.post("/api/mockup", files=files | print_field, data={"box": "0,0,99,99"})
    )
    assert mockup[120:360, 200:440].std() < own_print.std() / 2
    for content, cause in ((green_png, "the print has"), (b"hello", "the print is not an image")):
        for path in ("/api/apply", "/api/check/print"):
            response = http_client.post(path, files=files | {"print": content})
            assert response.status_code == 422 and cause in response.json()["detail"]


def test_the_layers_of_a_large_photo_match_the_true_uv(http_client, make_test_frame, encode_image):
    rgb, uv, mask = make_test_frame(center=(900, 500), side=600, degrees=20, size=(1600, 1200))
    layers = http_client.post("/api/layers", files={"photo": encode_image(rgb, "JPEG")}).json()
    assert (layers["mode"], layers["size"], layers["map_size"]) == ("print", [1600, 1200], [512, 384])
    assert np.dot(layers["reference"]["matrix"], [0.5, 0.5, 1]) == pytest.approx([9 / 16, 5 / 12], abs=0.01)
    stored_uv = np.frombuffer(base64.b64decode(layers["uv"]), "<i2").reshape(384, 512, 2) / 2048
    error = np.abs(cv2.resize(stored_uv, (1600, 1200)) - uv)
    assert error[mask].mean() < 0.01 and error[~mask].mean() < 0.1
    plate = np.array(Image.open(io.BytesIO(base64.b64decode(layers["plate"]))).resize((1600, 1200)))
    assert np.abs(plate[mask].astype(int) - rgb[0, 0]).mean() < 15


def test_a_queued_photo_is_skipped_after_its_client_disconnects(app_server, http_client, print_photo):
    def count_photos():
        match = re.search(r'livetee_frames_total{source="photo"} (\d+)', http_client.get("/metrics").text)
        return int(match[1]) if match else 0

    request = http_client.build_request(
        "POST", "/api/apply", files={"photo": print_photo}, data={"design": "bolt"}
    )
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    message = f"POST /api/apply HTTP/1.1\r\n{headers}\r\n".encode() + request.read()
    initial_count, request_count = count_photos(), MAX_CONCURRENT_PHOTOS - 1
    with ExitStack() as connections:
        for _ in range(request_count):
            connection = socket.create_connection(("127.0.0.1", httpx.URL(app_server.url).port), timeout=60)
            connections.enter_context(connection).sendall(message)
        while count_photos() == initial_count:  # by then, the others are queued
            time.sleep(0.02)
    assert http_client.send(request).status_code == 200
    while list(app_server.temporary_path.iterdir()):
        time.sleep(0.02)
    assert count_photos() - initial_count < request_count
