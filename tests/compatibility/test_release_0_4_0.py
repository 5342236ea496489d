"""A workspace that livetee 0.4.0 wrote stays usable."""

import json

import mlflow
import numpy as np
import pytest
from processes import list_executed_stages, list_versions
from released_workspace import extract_archive

import livetee
from livetee.media.image_io import read_rgb, write_photo
from livetee.monitoring.feature_log import FeatureLog
from livetee.orchestration.design_watcher import DesignWatcher
from livetee.workspace.layout import Workspace

PRINT_CENTER = np.s_[110:150, 130:190]


@pytest.fixture
def released_workspace(tmp_path):
    extract_archive(tmp_path)
    return Workspace.require_enclosing(tmp_path / "shop")


def compute_mean_error(image, expected):
    return np.abs(image.astype(int) - expected).mean()


def test_champions_draw_what_the_release_drew(released_workspace, tmp_path):
    tee, photo = livetee.load("poster", released_workspace.root), read_rgb(tmp_path / "photo.png")
    assert compute_mean_error(tee.apply(photo, "flag"), read_rgb(tmp_path / "applied.png")) < 0.5
    mockup = tee.mockup(np.full_like(photo, 180), "flag", (100, 70, 120, 90))
    assert compute_mean_error(mockup, read_rgb(tmp_path / "mockup.png")) < 0.5


def test_inbox_state_and_drift_log_are_read(released_workspace):
    watcher = DesignWatcher(released_workspace, 1)
    assert [watcher.claim_due_files(now) for now in (0, 10)] == [[], ["broken.png"]]
    assert (
        json.loads((released_workspace.state_directory / "inbox.json").read_text())["files"]["broken.png"][
            "tries"
        ]
        == 2
    )
    brightness = [
        features.brightness for features in FeatureLog(released_workspace, "poster").read_recent(36500)
    ]
    assert np.allclose(brightness, [1, 0.8, 0.6], atol=0.15)


def test_versions_load_in_mlflow_and_roll_back(released_workspace, run, tmp_path):
    aliases = {
        (row["name"], row["version"]): row["aliases"] for row in list_versions(run, released_workspace)
    }
    assert aliases == {
        ("design.flag.poster", 1): [],
        ("design.flag.poster", 2): ["champion"],
        ("mockup.surface", 1): ["champion"],
        ("print.poster", 1): ["champion"],
    }
    photo = read_rgb(tmp_path / "photo.png")
    script = "import mlflow, sys; print(mlflow.artifacts.download_artifacts(sys.argv[1], dst_path='model'))"
    download = run(
        *("-c", script, "models:/design.flag.poster@champion"),
        program="python",
        cwd=tmp_path,
        MLFLOW_TRACKING_URI=released_workspace.mlflow_uri,
    )
    prediction = mlflow.pyfunc.load_model(download.stdout.strip()).predict(photo)
    assert compute_mean_error(prediction, read_rgb(tmp_path / "applied.png")) < 0.5

    rollbacks = [
        run("models", "rollback", "design.flag.poster", cwd=released_workspace.root) for _ in range(2)
    ]
    assert "general finisher" in rollbacks[0].stdout and "version 1" in rollbacks[1].stdout
    applied = livetee.load("poster", released_workspace.root).apply(photo, "flag")
    assert compute_mean_error(applied[PRINT_CENTER], (220, 30, 30)) < 20


def test_onboarding_reuses_the_stored_scenes_and_print(released_workspace, run, tmp_path):
    options = ("--print", "poster", "--preset", "quick")
    assert (
        list_executed_stages(run("onboard", "designs/flag.png", *options, cwd=released_workspace.root)) == []
    )
    write_photo(tmp_path / "lime.png", np.full((96, 128, 3), (60, 220, 30), np.uint8))
    stages = list_executed_stages(
        run("onboard", tmp_path / "lime.png", *options, "--recipe", "perceptual", cwd=released_workspace.root)
    )
    assert {"render pairs", "train design", "register design"} <= set(stages)
    assert not {"simulate", "render"} & set(stages)
    applied = livetee.load("poster", released_workspace.root).apply(read_rgb(tmp_path / "photo.png"), "lime")
    assert compute_mean_error(applied[PRINT_CENTER], (60, 220, 30)) < 20


def test_adding_a_stored_print_again_trains_nothing(released_workspace, run):
    result = run("print", "add", "prints/poster.png", "--preset", "quick", cwd=released_workspace.root)
    assert list_executed_stages(result) == [] and "keeps its own networks" in result.stderr
    assert "print.poster version 1 is the champion" in result.stdout
