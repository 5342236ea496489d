import re
import resource
import signal
import subprocess

import numpy as np
import pytest
from processes import SCRIPTS, free_port, list_executed_stages, list_versions, wait_until

import livetee
from livetee.media.image_io import write_photo
from livetee.registry.client import open_registry
from livetee.synth.procedural_textures import generate_artwork
from livetee.utils.hashing import compute_digest
from livetee.workspace.catalog import Catalog
from livetee.workspace.params import edit_params

ONBOARD = ("onboard", "designs/waves.png", "--preset", "quick")


def test_after_a_hard_kill_in_each_stage_the_same_command_resumes(
    onboarded_workspace, start_command, run, make_test_frame
):
    with edit_params(onboarded_workspace) as params:
        params["seed"] = 1
        params["presets"]["quick"]["finisher"].update(steps=36, checks=12)
    frame, tee = make_test_frame()[0], livetee.load(workspace=onboarded_workspace.root)
    expected, output = tee.apply(frame, "waves"), ""

    def has_staged_file(pattern):
        return lambda: any(onboarded_workspace.staging_directory.glob(pattern))

    def is_running(text):
        return lambda: process.has_child_command(text)

    kill_conditions = [
        has_staged_file("simulate@quick/*/ready/data/*/*/*.npz"),
        is_running("blender scene"),
        is_running("stage validate_scenes"),
        is_running("blender pair"),
        has_staged_file("train_design@waves/*/phase-0.pt"),
        is_running("stage export_design"),
        is_running("stage evaluate_design"),
        lambda: len(list(onboarded_workspace.state_directory.glob("artifacts/designs/*/*/images"))) == 2,
    ]
    for condition in kill_conditions:
        process = start_command("livetee", *ONBOARD, cwd=onboarded_workspace.root)
        process.wait_until(condition)
        process.kill_parent_only()
        output += process.output
        assert np.array_equal(tee.apply(frame, "waves"), expected)

    assert list_executed_stages(run(*ONBOARD, cwd=onboarded_workspace.root)) == ["register design"]
    assert "simulating cloth resumes after 1 of 2 shards" in output
    assert re.search(r"training resumes from step [1-9]", output)
    assert [version["version"] for version in list_versions(run, onboarded_workspace)] == [1, 2]
    statuses = [item.info.status for item in open_registry(onboarded_workspace)._client.search_runs(["1"])]
    assert set(statuses) == {"FINISHED", "KILLED"} and statuses.count("FINISHED") == 2
    assert run("status", "--quiet", program="dvc", cwd=onboarded_workspace.root).returncode == 0


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_batch_is_rolled_back_and_leaves_no_process(
    onboarded_workspace, start_command, tmp_path, signal_number
):
    for name in "ab":
        write_photo(tmp_path / f"{name}.png", generate_artwork(np.random.default_rng(ord(name))))
    catalog = Catalog.from_workspace(onboarded_workspace)
    inherited_handler = signal.signal(signal_number, signal.SIG_DFL)  # under nohup, SIGHUP is ignored
    process = start_command(
        "livetee", "onboard", *tmp_path.glob("?.png"), "--preset", "quick", cwd=onboarded_workspace.root
    )
    signal.signal(signal_number, inherited_handler)
    process.wait_until(lambda: process.has_child_command("stage validate_design"))
    process.send_signal(signal_number)
    assert process.wait(60) and "Traceback" not in process.output
    wait_until(lambda: not process.list_descendants(), 20)
    assert (
        Catalog.from_workspace(onboarded_workspace) == catalog
        and len(list(onboarded_workspace.root.glob("designs/*"))) == 1
    )


def test_two_onboardings_at_once_both_finish_and_a_bad_design_fails_alone(
    onboarded_workspace, start_command, run, tmp_path
):
    write_photo(tmp_path / "art.png", generate_artwork(np.random.default_rng(1)))
    write_photo(tmp_path / "clear.png", np.zeros((64, 64, 4), np.uint8))
    single = start_command("livetee", *ONBOARD, "--no-frozen", cwd=onboarded_workspace.root)
    batch = start_command(
        "livetee", "onboard", *tmp_path.glob("*.png"), "--preset", "quick", cwd=onboarded_workspace.root
    )
    assert (single.wait(), batch.wait()) == (0, 1)
    assert "livetee: clear: validation failed for the design: not wholly transparent" in batch.output
    assert [version["name"] for version in list_versions(run, onboarded_workspace)] == [
        "design.art",
        *["design.waves"] * 2,
    ]
    images = {path.stem for path in onboarded_workspace.root.glob("designs/*")}
    assert images == set(Catalog.from_workspace(onboarded_workspace).designs) == {"art", "waves"}


def test_a_refused_image_and_a_timeout_leave_the_earlier_outputs(onboarded_workspace, run, tmp_path):
    def compute_digests():
        paths = (
            "champions",
            "designs",
            "models",
            "catalog.yaml",
            "dvc.lock",
            "reports/design/waves/passed.json",
        )
        return [compute_digest(onboarded_workspace.root / path) for path in paths]

    expected = compute_digests()
    write_photo(tmp_path / "waves.png", np.zeros((64, 64, 4), np.uint8))
    result = run("onboard", tmp_path / "waves.png", "--preset", "quick", cwd=onboarded_workspace.root)
    assert "not wholly transparent" in result.stderr and compute_digests() == expected

    with edit_params(onboarded_workspace) as params:
        params["stage_timeout_seconds"] = 6
        params["presets"]["quick"]["finisher"]["steps"] = 10**6
    result = run(*ONBOARD, cwd=onboarded_workspace.root)
    last_line = result.stderr.splitlines()[-1]
    assert "`livetee stage train_design waves` ran for longer than 6 s" in last_line, result.stderr
    assert result.returncode == 1 and compute_digests() == expected


def test_a_write_that_fails_loses_nothing(onboarded_workspace):
    """The limit on a file's size simulates a disk that fills up during training."""
    with edit_params(onboarded_workspace) as params:
        params["presets"]["quick"]["finisher"]["steps"] = 2
    preserved_paths = ("champions", "data", "designs", "catalog.yaml", "dvc.lock")
    before, limit = (
        [compute_digest(onboarded_workspace.root / name) for name in preserved_paths],
        (1_500_000,) * 2,
    )
    result = subprocess.run(
        [SCRIPTS / "livetee", *ONBOARD],
        cwd=onboarded_workspace.root,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1] == "livetee: [Errno 27] File too large"
    assert [compute_digest(onboarded_workspace.root / name) for name in preserved_paths] == before


@pytest.mark.parametrize(
    ("variable", "name"), [("MLFLOW_TRACKING_URI", "MLflow"), ("PREFECT_API_URL", "Prefect")]
)
def test_a_server_that_is_down_prints_one_error_line(onboarded_workspace, run, variable, name):
    address, before = f"127.0.0.1:{free_port()}", Catalog.from_workspace(onboarded_workspace)
    result = run(
        *ONBOARD, "--name", "other", cwd=onboarded_workspace.root, **{variable: f"http://me:secret@{address}"}
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and name in line and address in line and "secret" not in line
    assert Catalog.from_workspace(onboarded_workspace) == before
