import io
import threading

import httpx
import mlflow
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect
from processes import wait_until
from web.app_page import SCREENS

from livetee.registry.promotion import Gate
from livetee.workspace.names import validate_name

NAME = "नमस्ते"
SUGGESTED_NAMES = {
    "_DSC0042.png": "DSC0042",
    "(final) logo.png": "final-logo",
    "waves.png": "waves-2",
    "★.png": "design",
}


def submit_form(app, name):
    app["[name=name]"].fill(name)
    app["[name=preset]"].select_option("quick")
    app["[name=material]"].select_option("embroidery")
    app["#onboard-button"].dblclick()


def test_onboarding_survives_a_restart_and_champions_change_under_load(
    open_app, start_server, onboarded_workspace, tmp_path, green_png, print_photo
):
    with start_server(tmp_path, cwd=onboarded_workspace.root) as server:
        phone, desktop = apps = [open_app(server, screen) for screen in SCREENS]
        for app in apps:
            expect(app["#design-gallery label"].first).to_have_text("waves")
            for file_name, expected_name in SUGGESTED_NAMES.items():
                app.upload_design(file_name, green_png + file_name.encode())
                expect(app["[name=name]"]).to_have_value(validate_name(expected_name))
            submit_form(app, "waves")
            app.wait_for_error("#onboard-error", "named waves already")
        submit_form(desktop, NAME)
        expect(desktop["#job-message"]).to_contain_text("Finished: validate", timeout=200_000)
        phone.page.reload()
        expect(phone["#job-name"]).to_have_text(f"Onboarding {NAME}")
        descendants = psutil.Process(server.process.pid).children(recursive=True)
        server.process.terminate()
        server.process.wait(60)
        assert not list(server.temporary_path.rglob("livetee-upload-*"))
        survivors = psutil.wait_procs(descendants, 5)[1]
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in survivors)
        for app in apps:
            expect(app["#job-message"]).to_contain_text("does not respond")

    with (
        start_server(tmp_path, cwd=onboarded_workspace.root, PORT=str(httpx.URL(server.url).port)) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client,
    ):
        for app in apps:
            expect(app["#job-message"]).to_contain_text("The server restarted")
        submit_form(phone, NAME)  # the stopped run has released the name
        expect(phone["#job-name"]).to_have_text(f"Onboarding {NAME}")
        expect(phone["#onboard-error"]).to_be_empty()
        desktop.page.reload()
        expect(desktop["#job-name"]).to_have_text(f"Onboarding {NAME}")
        gate = Gate(onboarded_workspace, "designs", NAME)
        for app in apps:
            app.select_tile("waves.png")
            app.page.route("**/api/onboard", lambda route: route.abort(), times=1)
        for app in apps:
            expect(app["#job-name"]).to_have_text(f"Onboarded {NAME}", timeout=400_000)
            expect(app.page.get_by_role("radio", name=NAME)).not_to_be_checked()
            expect(app.page.get_by_role("radio", name="waves.png")).to_be_checked()
            expect(app[".tile:has(.delete)"]).to_have_text(list(SUGGESTED_NAMES))
        (version,) = gate.registry.list_versions(gate.name)
        assert version["title"] == "embroidery perceptual"
        assert desktop["#job-run a"].get_attribute("href").endswith(version["run_id"])
        thumbnail = Image.open(io.BytesIO(client.get(f"/api/designs/{NAME}").content))
        assert thumbnail.getpixel((9, 9)) == pytest.approx((70, 200, 70), abs=3)

        status_codes, stop_event = [], threading.Event()

        def request_photo():
            return client.post("/api/apply", files={"photo": print_photo}, data={"design": NAME})

        def request_until_stopped():
            while not stop_event.is_set():
                status_codes.append(request_photo().status_code)

        (load_thread := threading.Thread(target=request_until_stopped)).start()
        images = []
        try:
            for change_champion in [lambda: gate.promote(1), gate.roll_back] * 3:
                change_champion()
                images.append(request_photo().content)
        finally:
            stop_event.set()
            load_thread.join()
        assert set(status_codes) == {200} and images == images[:2] * 3 and images[0] != images[1]

        uri = onboarded_workspace.mlflow_uri
        mlflow.MlflowClient(uri, uri).set_registered_model_alias(gate.name, "champion", "1")
        wait_until(lambda: {"name": NAME, "version": 1} in client.get("/api/designs").json())
        assert request_photo().content == images[0]
