"""No engine is needed: Compose checks its file, and the services' commands run as plain processes."""

import json
import re
import shutil

import httpx
import mlflow
import numpy as np
import pytest
from processes import PROGRAMS, free_port, is_responding, list_versions

from livetee.media.image_io import write_photo
from livetee.synth.procedural_textures import generate_artwork
from livetee.workspace.params import edit_params

SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "LIVETEE_TOKEN": "0123456789abcdef", "GRAFANA_PASSWORD": "x"}


@pytest.fixture
def render_compose_config(run, checkout, tmp_path):
    def render_compose_config(**changes):
        variables = SECRETS | {"LIVETEE_WORKSPACE": str(tmp_path)} | changes
        arguments = ("--file", "docker/compose.yaml", "config", "--format", "json")
        return run(*arguments, program=PROGRAMS / "bin" / "docker-compose", cwd=checkout, **variables)

    return render_compose_config


@pytest.mark.parametrize("secret", SECRETS)
def test_no_password_has_a_default(render_compose_config, secret):
    result = render_compose_config(**{secret: ""})
    assert result.returncode and secret in result.stderr


def test_every_server_has_a_health_check_and_loopback_ports(render_compose_config):
    services = json.loads(render_compose_config().stdout)["services"]
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"workspace"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }


def test_one_service_builds_each_image_and_the_worker_keeps_its_identity(render_compose_config):
    services = json.loads(render_compose_config(AWS_SECRET_ACCESS_KEY="secret").stdout)["services"]
    assert sorted(service["image"] for service in services.values() if "build" in service) == [
        "livetee",
        "livetee-worker",
    ]
    assert (
        services["worker"]["hostname"]
        and services["worker"]["environment"]["AWS_SECRET_ACCESS_KEY"] == "secret"
    )


def test_the_services_work_together_on_postgresql(
    render_compose_config,
    start_postgres,
    start_command,
    onboarded_workspace,
    run,
    checkout,
    tmp_path,
    make_test_frame,
):
    config = json.loads(render_compose_config().stdout)
    ports = {"5432": start_postgres(SECRETS["POSTGRES_PASSWORD"])} | {
        port: free_port() for port in ("4200", "5000", "8000", "9090")
    }
    for statement in ("CREATE DATABASE prefect", config["configs"]["databases"]["content"]):
        database_url = f"postgresql://livetee@127.0.0.1:{ports['5432']}/postgres"
        assert (
            start_command(
                "psql", database_url, "-c", statement, PGPASSWORD=SECRETS["POSTGRES_PASSWORD"]
            ).wait()
            == 0
        )

    def localize_config(text):
        text = re.sub(r"\b(postgres|prefect|mlflow|app)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub("|".join(ports), lambda port: str(ports[port[0]]), text).replace("$$", "$")
        return re.sub(r"(?<![\w/:])/(home|etc|run|prometheus)\b", rf"{tmp_path}/\1", text)

    def start_service(name, *entry):
        service = config["services"][name]
        variables = {
            key: localize_config(value) for key, value in service.get("environment", {}).items() if value
        }
        home = {"PREFECT_HOME": str(tmp_path / name), "PREFECT_API_URL": ""}
        return start_command(
            *entry,
            *map(localize_config, service["command"]),
            cwd=onboarded_workspace.root,
            **home | variables,
        )

    def wait_until_healthy(name, process):
        _, *check = map(localize_config, config["services"][name]["healthcheck"]["test"])
        if check[-1].startswith("http"):
            process.wait_until(lambda: is_responding(check[-1]))
        if check[0] != "wget":  # which the image has, but this machine may not
            assert start_command(*check, cwd=onboarded_workspace.root, no_proxy="*").wait() == 0

    prometheus_directory = shutil.copytree(
        checkout / "monitoring" / "prometheus", tmp_path / "etc" / "prometheus"
    )
    (prometheus_directory / "prometheus.yml").write_text(
        localize_config((prometheus_directory / "prometheus.yml").read_text())
    )
    (tmp_path / "run" / "secrets").mkdir(parents=True)
    (tmp_path / "run" / "secrets" / "token").write_text(SECRETS["LIVETEE_TOKEN"])
    with edit_params(onboarded_workspace) as params:
        params["schedule"].update(preset="quick", settle_seconds=1, nightly=None, refresh=None)
    servers = {
        "prefect": start_service("prefect"),
        "mlflow": start_service("mlflow"),
        "app": start_service("app", "livetee"),
    }
    for name, process in (servers | {"prometheus": start_service("prometheus", "prometheus")}).items():
        wait_until_healthy(name, process)
    worker = start_service("worker")
    worker.wait_until(lambda: "Watching" in worker.output)
    worker.wait_until((onboarded_workspace.state_directory / "heartbeat").exists)
    wait_until_healthy("worker", worker)

    write_photo(
        onboarded_workspace.get_image_path("designs", "art"), generate_artwork(np.random.default_rng(3))
    )
    worker.wait_until(lambda: "design.art version 1" in worker.output)
    mlflow_uri = localize_config("http://mlflow:5000")
    client = mlflow.MlflowClient(mlflow_uri, mlflow_uri)
    client.set_registered_model_alias("design.art", "champion", "1")  # whatever the gate decided
    remote = list_versions(run, onboarded_workspace, MLFLOW_TRACKING_URI=mlflow_uri)
    assert [
        [version["name"] for version in store] for store in (remote, list_versions(run, onboarded_workspace))
    ] == [
        ["design.art"],
        ["design.waves"],
    ]

    write_photo(tmp_path / "photo.png", make_test_frame()[0])
    with httpx.Client(trust_env=False, timeout=60) as http:
        assert http.get(localize_config("http://app:8000/metrics")).status_code == 401
        address, photo = (
            localize_config(f"http://app:8000/api/apply?token={SECRETS['LIVETEE_TOKEN']}"),
            (tmp_path / "photo.png").read_bytes(),
        )
        http.post(address, files={"photo": photo}, data={"design": "art"}).raise_for_status()

        def query_prometheus(expression):
            response = http.get(
                localize_config("http://0.0.0.0:9090/api/v1/query"), params={"query": expression}
            )
            return response.raise_for_status().json()["data"]["result"]

        worker.wait_until(
            lambda: (
                query_prometheus('livetee_model_version{name="art"} == 1')
                and query_prometheus("livetee:print_share == 1")
            )
        )
        dashboard = json.loads((checkout / "monitoring/grafana/dashboards/livetee.json").read_text())
        empty_panels = [
            panel["title"]
            for panel in dashboard["panels"]
            if not query_prometheus(panel["targets"][0]["expr"])
        ]
        assert empty_panels == ["Frame rate of a live view"]
