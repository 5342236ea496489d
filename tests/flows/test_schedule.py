import time

import httpx
import numpy as np
from processes import free_port, list_executed_stages, list_versions, wait_until

from livetee.media.image_io import write_photo
from livetee.monitoring.feature_log import FeatureLog
from livetee.registry.client import open_registry
from livetee.synth.procedural_textures import generate_artwork
from livetee.utils.hashing import compute_digest
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.params import edit_params


def request_prefect(method, url, **options):
    """Retries on status 503, with which Prefect reports that its SQLite database is locked."""

    def send_request():
        response = httpx.request(method, url, trust_env=False, timeout=60, **options)
        return response.status_code != 503 and response.raise_for_status()

    return wait_until(send_request, 60)


def query_prefect(api, kind, **filters):
    return request_prefect("POST", f"{api}/{kind}/filter", json=filters).json()


def test_a_dropped_file_becomes_one_version_and_a_bad_one_fails_alone(
    onboarded_workspace, start_command, run, webhook_messages, tmp_path
):
    with edit_params(onboarded_workspace) as params:
        params["schedule"].update(preset="quick", settle_seconds=1, timezone="Asia/Tokyo", refresh=None)
        params["schedule"]["nightly"] = f"0 2 1 {(time.gmtime().tm_mon + 5) % 12 + 1} *"  # far off
    port, designs = free_port(), onboarded_workspace.root / "designs"
    api = f"http://127.0.0.1:{port}/api"
    schedule = start_command(
        "livetee", "schedule", "--prefect-port", port, cwd=onboarded_workspace.root, PREFECT_API_URL=""
    )
    write_photo(tmp_path / "art.jpg", generate_artwork(np.random.default_rng(1)))
    content = (tmp_path / "art.jpg").read_bytes()
    (designs / "bad.png").write_text("not an image")
    schedule.wait_until(lambda: "Watching" in schedule.output)
    (designs / "puff").mkdir()
    with (designs / "puff" / "New art.jpg").open("wb", buffering=0) as file:
        file.write(content[:3000])
        time.sleep(2.5)
        file.write(content[3000:])
    assert "running in this workspace already" in run("schedule", cwd=onboarded_workspace.root).stderr

    def list_flow_runs(flow):
        return query_prefect(api, "flow_runs", flows={"name": {"any_": [flow]}})

    schedule.wait_until(lambda: "design.New-art version 1" in schedule.output and webhook_messages)
    schedule.wait_until(lambda: all(item["end_time"] for item in list_flow_runs("inbox")))
    time.sleep(4)  # for anything that would be triggered again
    assert sorted(name for item in list_flow_runs("inbox") for name in item["parameters"]["files"]) == [
        "bad.png",
        "puff/New art.jpg",
    ]
    assert [(item["name"], item["title"]) for item in list_versions(run, onboarded_workspace)] == [
        ("design.New-art", "puff perceptual"),
        ("design.waves", "finisher perceptual"),
    ]
    (message,) = webhook_messages
    assert message["flow"] == "inbox" and "bad.png" in message["text"] and "art" not in message["cause"]

    (onboarding,) = (item for item in list_flow_runs("onboard") if item["name"] == "New-art")
    artifacts = query_prefect(api, "artifacts", flow_runs={"id": {"any_": [onboarding["id"]]}})
    artifacts = {item["description"]: item["data"] for item in artifacts}
    assert "the material has ink" in artifacts["Validation report"]
    assert artifacts["Sample sheet"].startswith("data:image/jpeg")
    (task_run,) = query_prefect(api, "task_runs", task_runs={"name": {"any_": ["train_material@New-art"]}})
    assert len(task_run["task_inputs"]["wait_for"]) == 2  # the renders and their validation
    logs = query_prefect(api, "logs", logs={"task_run_id": {"any_": [task_run["id"]]}})
    assert any("step 8, validation loss" in log["message"] for log in logs)
    (cron_schedule,) = (
        item["schedule"]
        for deployment in query_prefect(api, "deployments")
        for item in deployment["schedules"]
    )
    assert (cron_schedule["cron"], cron_schedule["timezone"]) == (params["schedule"]["nightly"], "Asia/Tokyo")

    (designs / "worse.png").write_text("not an image either")
    (polled_run,) = schedule.wait_until(
        lambda: [item for item in list_flow_runs("inbox") if item["parameters"]["files"] == ["worse.png"]]
    )
    request_prefect("DELETE", f"{api}/flow_runs/{polled_run['id']}")
    open_registry(onboarded_workspace).set_champion_history("design.waves", [])
    schedule.wait_until(lambda: "was deleted in Prefect" in schedule.output)
    (heartbeat := onboarded_workspace.state_directory / "heartbeat").unlink()
    schedule.wait_until(lambda: heartbeat.exists() and "waves: the champion alias" in schedule.output)
    request_prefect("DELETE", f"{api}/deployments/{polled_run['deployment_id']}")
    assert schedule.wait(120) == 1 and "inbox deployment was deleted" in webhook_messages[-1]["text"]
    wait_until(lambda: not schedule.list_descendants(), 20)


def test_the_nightly_flow_scores_champions_and_reports_drift(
    onboarded_workspace, run, webhook_messages, tee, make_test_frame
):
    (surface,) = tee.find_surfaces(make_test_frame()[0] // 5)
    for _ in range(20):
        FeatureLog(onboarded_workspace, "base").add(surface)
    before, result = (
        compute_digest(onboarded_workspace.root / "champions"),
        run("nightly", cwd=onboarded_workspace.root),
    )
    assert result.returncode == 1 and "Drift in brightness" in result.stderr.splitlines()[-1]
    assert "Drift in brightness" in webhook_messages[0]["text"] and "waves" not in webhook_messages[0]["text"]
    assert (onboarded_workspace.get_report_directory("drift", "base") / "drift.png").exists()
    registry = open_registry(onboarded_workspace)
    (logged,) = registry._client.search_runs([registry.ensure_experiment("nightly")])
    assert logged.data.metrics["psnr"] == registry.get_version("design.waves", 1)["metrics"]["psnr"]
    assert compute_digest(onboarded_workspace.root / "champions") == before


def test_a_refresh_adds_scenes_and_promotes_only_through_the_gate(onboarded_workspace, run):
    with edit_params(onboarded_workspace) as params:
        params["schedule"].update(more_simulations=5, most_simulations=3)
        params["presets"]["quick"]["finisher"].update(steps=2)
    old = {
        path.name: compute_digest(path) for path in onboarded_workspace.get_scene_directory("quick").iterdir()
    }
    assert {"simulate", "render", "train design"} <= set(
        list_executed_stages(run("refresh", cwd=onboarded_workspace.root))
    )
    new = {
        path.name: compute_digest(path) for path in onboarded_workspace.get_scene_directory("quick").iterdir()
    }
    assert old.items() < new.items() and len(new) == len(old) + 2
    promotion = PromotionResult.read_file(onboarded_workspace.get_champion_directory("designs", "waves"))
    assert (promotion.champion, promotion.latest) == (1, 2)
    assert promotion.objection.startswith("did not beat the champion beyond noise")


def test_another_image_is_not_put_live_by_a_refresh_nor_hides_the_champion_from_the_nightly_flow(
    onboarded_workspace, run
):
    workspace = onboarded_workspace
    with edit_params(workspace) as params:
        params["schedule"].update(most_simulations=1)
    write_photo(workspace.get_image_path("designs", "waves"), generate_artwork(np.random.default_rng(8)))
    expected, result = compute_digest(workspace.root / "champions"), run("refresh", cwd=workspace.root)
    assert list_executed_stages(result) == [] and "skipped design.waves" in result.stderr
    result = run("nightly", cwd=workspace.root)
    assert result.returncode == 0, result.stderr
    registry = open_registry(workspace)
    (logged,) = registry._client.search_runs([registry.ensure_experiment("nightly")])
    assert logged.data.metrics["valid_psnr"] > 20
    assert compute_digest(workspace.root / "champions") == expected
