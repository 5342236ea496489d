"""`livetee serve --print FILE`, and the placement fields."""

import io

import httpx
import numpy as np
from PIL import Image

import livetee
from livetee.media.image_io import write_photo
from livetee.prints.base_print import draw_base_print


def test_a_print_file_is_served_without_a_feature_log_or_onboarding(
    start_server, empty, tmp_path, make_test_frame, encode_image, green_png
):
    write_photo(print_file := tmp_path / 'my "shirt".png', draw_base_print(512))
    photo = make_test_frame()[0]
    files = {"photo": encode_image(photo), "design": ("green.png", green_png)}
    with (
        start_server(tmp_path, "--print", print_file, cwd=empty.root) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client,
    ):
        response = client.post(
            "/api/apply", files=files, data={"scale": 0.5, "offset": "0.2,-0.1", "rotate": 30}
        )
        assert client.get("/api/info").json()["print"] == 'file:my "shirt".png'
        assert r'{kind="print",name="file:my \"shirt\".png"} 0' in client.get("/metrics").text
        assert client.get("/readyz").status_code == 200
        assert {design["version"] for design in client.get("/api/designs").json()} == {None}
        assert client.get("/api/onboard").json()["state"] == "unavailable"
        onboarding = client.post("/api/onboard", files={"design": files["design"]})
        assert onboarding.status_code == 409 and "print add" in onboarding.text
    assert not list(empty.root.rglob("*.csv"))
    tee, pixels = livetee.load(print=print_file), np.array(Image.open(io.BytesIO(green_png)))
    expected = tee.apply(photo, tee.design(pixels, scale=0.5, offset=(0.2, -0.1), rotation=30))
    assert response.headers["x-livetee-prints"] == "1"
    assert np.array_equal(Image.open(io.BytesIO(response.content)), expected)


def test_an_invalid_placement_is_rejected(app_server, green_png):
    with httpx.Client(base_url=app_server.url, trust_env=False, timeout=60) as client:
        for path, field in (("/api/apply", "photo"), ("/api/apply/video", "video")):
            for name, value in (("scale", "99"), ("offset", "1"), ("rotate", "left")):
                response = client.post(path, files={field: green_png}, data={"design": "bolt", name: value})
                assert response.status_code == 422 and response.json()["detail"].startswith(name)
