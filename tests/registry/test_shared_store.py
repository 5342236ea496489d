import socket

import mlflow
import pytest
from processes import free_port, list_versions

from livetee.errors import LiveteeError
from livetee.registry import connection
from livetee.registry.champion_sync import sync_champions
from livetee.registry.client import Registry, open_registry
from livetee.registry.run_logging import RunRecord
from livetee.workspace.champion_state import PromotionResult


def test_other_programs_models_and_a_deleted_experiment_break_nothing(
    onboarded_workspace, run, tmp_path, capsys
):
    workspace = onboarded_workspace
    client = mlflow.MlflowClient(workspace.mlflow_uri, workspace.mlflow_uri)
    for name in ("bob's model", "design.bob's"):
        client.create_registered_model(name)
    for name in ("bob's model", "design.bob's", "design.waves"):
        client.create_model_version(name, str(tmp_path))  # with no run
    assert [(row["name"], row["version"]) for row in list_versions(run, workspace)] == [("design.waves", 1)]
    assert run("clean", cwd=workspace.root).returncode == 0

    client.set_registered_model_alias("design.waves", "champion", "2")
    assert sync_champions(workspace) == [] and "has no version 2" in capsys.readouterr().err
    assert PromotionResult.read_file(workspace.get_champion_directory("designs", "waves")).champion == 1

    client.delete_experiment(client.get_experiment_by_name("designs").experiment_id)
    run_id = open_registry(workspace).log_run(RunRecord("designs", "later", {}, {}, {"psnr": 30}))
    assert client.get_run(run_id).data.metrics == {"psnr": 30}


def test_a_silent_server_or_a_stopped_database_is_reported_without_retries(empty, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        for uri in (
            f"http://127.0.0.1:{silent_server.getsockname()[1]}",
            f"postgresql+psycopg2://me:secret@127.0.0.1:{free_port()}/mlflow",
        ):
            with pytest.raises(LiveteeError, match=r"unreachable.*correct MLFLOW_TRACKING_URI") as error:
                Registry(empty, uri)
            assert "secret" not in str(error.value)
