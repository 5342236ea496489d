import json
from dataclasses import replace

import mlflow
from processes import wait_until

from livetee.orchestration.alias_follower import follow_champion_aliases
from livetee.registry.champion_sync import sync_champions
from livetee.registry.print_files import copy_untuned_print
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY, BUNDLED_WEIGHTS_DIRECTORY
from livetee.utils.hashing import compute_digest
from livetee.workspace.champion_state import PromotionResult


def test_what_serves_follows_the_alias(onboarded_workspace, run):
    workspace = onboarded_workspace
    client = mlflow.MlflowClient(workspace.mlflow_uri, workspace.mlflow_uri)
    directory = workspace.get_champion_directory("designs", "waves")
    expected = compute_digest(directory)

    client.delete_registered_model_alias("design.waves", "champion")
    state = PromotionResult.read_file(directory)
    replace(state, run="experiments/1/runs/0").write_file(directory)  # as if from another store
    assert sync_champions(workspace) == []
    state.write_file(directory)
    result = run("models", "list", cwd=workspace.root)
    assert "so the general finisher serves" in result.stderr and not list(directory.iterdir())
    assert json.loads(run("status", "--json", program="dvc", cwd=workspace.root).stdout) == {}

    with follow_champion_aliases(workspace):
        client.set_registered_model_alias("design.waves", "champion", "1")
        wait_until(lambda: PromotionResult.read_file(directory).champion == 1)
    assert compute_digest(directory) == expected


def test_a_print_without_a_champion_follows_an_upgrade_of_the_shipped_networks(empty):
    (directory := empty.get_champion_directory("prints", "logo")).mkdir(parents=True)
    copy_untuned_print(BUNDLED_WEIGHTS_DIRECTORY / "print.png", directory)
    (directory / "detail.onnx").write_bytes(b"other weights")
    PromotionResult("print.logo", champion=1).write_file(directory)
    assert sync_champions(empty) == []
    PromotionResult("print.logo").write_file(directory)
    assert [len(sync_champions(empty)) for _ in range(2)] == [1, 0]
    assert compute_digest(directory / "detail.onnx") == compute_digest(
        BUNDLED_TEMPLATE_DIRECTORY / "detail.onnx"
    )
