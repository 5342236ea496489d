import json
import os
import re
import shutil
import subprocess
import sys

import cv2
import mlflow
import numpy as np
import pytest
from processes import list_executed_stages, list_versions
from safetensors.numpy import load_file

import livetee
from livetee.media.image_io import read_rgb, write_photo
from livetee.prints.base_print import draw_base_print
from livetee.registry.snapshot import read_data_hashes
from livetee.resources import PACKAGE_DIRECTORY
from livetee.synth.procedural_textures import generate_artwork
from livetee.synth.scenes import Scene
from livetee.utils.hashing import compute_digest
from livetee.workspace.catalog import Catalog, PrintEntry
from livetee.workspace.layout import LOCK_FILE

DESIGN_STAGES = ["validate design", "render pairs", "validate pairs", "train design", "export design"]
DESIGN_STAGES += ["evaluate design", "register design"]


def test_onboarding_registers_a_champion_that_apply_uses(first_onboarding, run, make_test_frame, tmp_path):
    workspace, result = first_onboarding
    assert read_rgb(workspace.root / re.search("Before and after: (.*)", result.stdout)[1]).std() > 10
    assert all(
        re.match(r"[a-z ]+: done in|  \w.*(left|it/s)|  measuring the drift|$", line)
        for line in result.stderr.splitlines()
    )
    (version,) = list_versions(run, workspace)
    metrics, identity = (
        version["metrics"],
        [version[name] for name in ("name", "version", "aliases", "recipe")],
    )
    assert identity == ["design.waves", 1, ["champion"], "perceptual"]
    assert metrics["psnr"] > 20 and 0.7 < metrics["ssim"] < 1 and metrics["latency_ms"] > 0
    assert metrics["perceptual_distance"] < metrics["composite_perceptual_distance"]

    write_photo(tmp_path / "photo.png", make_test_frame()[0])
    for design, name in (("waves", "own.png"), ("designs/waves.png", "general.png")):
        run("apply", tmp_path / "photo.png", "--design", design, "-o", tmp_path / name, cwd=workspace.root)
    assert (
        0 < np.abs(read_rgb(tmp_path / "own.png").astype(int) - read_rgb(tmp_path / "general.png")).mean() < 1
    )


def test_only_what_changed_runs_again_and_the_earlier_version_can_still_be_rebuilt(onboarded_workspace, run):
    def is_cached(digest):
        return (onboarded_workspace.root / ".dvc/cache/files/md5" / digest[:2] / digest[2:]).exists()

    first = read_data_hashes(onboarded_workspace.root / LOCK_FILE)
    onboard = ("onboard", "designs/waves.png", "--preset", "quick")
    assert list_executed_stages(run(*onboard, cwd=onboarded_workspace.root)) == []
    assert len(list_versions(run, onboarded_workspace)) == 1

    write_photo(
        onboarded_workspace.get_image_path("designs", "waves"),
        generate_artwork(np.random.default_rng(8))[:200],
    )
    assert (
        list_executed_stages(run(*onboard, "--recipe", "nogan", cwd=onboarded_workspace.root))
        == DESIGN_STAGES
    )
    _, second = list_versions(run, onboarded_workspace)
    assert second["recipe"] == "nogan"
    assert {"critic_valid_loss", "adversarial_valid_loss"} <= set(second["metrics"])

    other_store_uri = (
        f"sqlite:///{onboarded_workspace.state_directory / 'other.db'}"  # a store that knows neither version
    )
    assert run("clean", cwd=onboarded_workspace.root, MLFLOW_TRACKING_URI=other_store_uri).returncode == 0
    assert is_cached(first["data/pairs/waves"]) and not is_cached(first["models/designs/waves/generator"])
    before = [compute_digest(onboarded_workspace.root / name) for name in ("champions", "designs", LOCK_FILE)]
    result = run("models", "rebuild", "waves", "1", cwd=onboarded_workspace.root)
    assert list_executed_stages(result) == ["train design", "export design", "evaluate design"]
    assert all(f"{category}: identical" in result.stdout for category in ("Code", "Data", "Weights"))
    assert before == [
        compute_digest(onboarded_workspace.root / name) for name in ("champions", "designs", LOCK_FILE)
    ]


def test_dvc_does_the_same_work_without_prefect(onboarded_workspace, run):
    assert json.loads(run("status", "--json", program="dvc", cwd=onboarded_workspace.root).stdout) == {}
    weights = (
        onboarded_workspace.get_model_directory("designs", "waves") / "generator" / "finisher.safetensors"
    )
    before = weights.read_bytes()
    weights.unlink()
    result = run(
        "repro", "--force", "--single-item", "train_design@waves", program="dvc", cwd=onboarded_workspace.root
    )
    assert result.returncode == 0, result.stderr
    assert weights.read_bytes() == before

    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (("add", "--all"), ("commit", "--quiet", "--message", "Onboard waves")):
        subprocess.run([*git, *arguments], cwd=onboarded_workspace.root, check=True)
    samples = "models/designs/waves/samples"
    (onboarded_workspace.root / samples / "generator_valid_loss.csv").write_text("step,loss\n0,9\n")
    plots = json.loads(
        run("plots", "diff", "HEAD", "--json", program="dvc", cwd=onboarded_workspace.root).stdout
    )
    assert "errors" not in plots and len(plots["data"][f"{samples}/sheet.png"]) == 2
    points = plots["data"][f"{samples}/generator_valid_loss.csv"][0]["content"]["data"]["values"]
    assert sorted(point["rev"] for point in points) == ["HEAD"] * 5 + ["workspace"]


def test_changed_training_code_runs_and_its_failure_is_recorded(onboarded_workspace, run, tmp_path):
    workspace, onboard = onboarded_workspace, ("onboard", "designs/waves.png", "--preset", "quick")
    package = shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "site" / "livetee")
    with (package / "tasks" / "train_design.py").open("a") as file:
        file.write(
            "\n\ndef save_weights(*arguments):\n    print('saving')\n    raise OSError('no weights')\n"
        )
    search_path = os.pathsep.join([str(package.parent), *sys.path[1:]])
    expected = compute_digest(workspace.root / "models")
    result = run(*onboard, cwd=workspace.root, PYTHONPATH=search_path)
    assert result.stderr.splitlines()[-1] == "livetee: no weights" and "saving" in result.stdout
    assert "done in" not in result.stderr
    assert compute_digest(workspace.root / "models") == expected

    client = mlflow.MlflowClient(workspace.mlflow_uri)
    failed_run, _ = client.search_runs(["1"])
    assert (failed_run.info.status, failed_run.data.tags["error"]) == ("FAILED", "no weights")
    assert len(client.get_metric_history(failed_run.info.run_id, "generator_valid_loss")) == 1 + 4  # checks

    assert list_executed_stages(run(*onboard, "--force", cwd=workspace.root)) == DESIGN_STAGES[3:]
    assert len(list_versions(run, workspace)) == 1
    assert client.search_runs(["1"])[0].data.tags["same_as_version"] == "1"


def test_corrupt_data_stops_the_flow_before_training(onboarded_workspace, run, tmp_path):
    path = onboarded_workspace.get_scene_directory("quick") / "train-000-00.npz"
    scene = Scene.read_npz(path)
    scene.light[0, 0] = np.nan
    scene.save(path)
    assert (
        run("commit", "--force", "render@quick", program="dvc", cwd=onboarded_workspace.root).returncode == 0
    )
    catalog = (onboarded_workspace.root / "catalog.yaml").read_text()

    result = run(
        "onboard",
        "designs/waves.png",
        "--name",
        "other",
        "--preset",
        "quick",
        "--recipe",
        "perceptual",
        cwd=onboarded_workspace.root,
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(
        "livetee: validation failed for the scenes: finite layers"
    )
    assert not onboarded_workspace.get_model_directory("designs", "other").exists()
    assert not onboarded_workspace.get_image_path("designs", "other").exists()
    assert (onboarded_workspace.root / "catalog.yaml").read_text() == catalog


def test_a_print_with_its_own_networks_and_another_aspect_takes_a_design(onboarded_workspace, run, tmp_path):
    # Stretched from the base print, so that three steps from the shipped weights can track it.
    wide = cv2.resize(draw_base_print(400), (400, 300), interpolation=cv2.INTER_AREA)
    write_photo(tmp_path / "wide.png", wide)
    # An entry as format 3 stored it, which starts its own networks from the base print's.
    write_photo(onboarded_workspace.get_image_path("prints", "2024"), wide)
    catalog = Catalog.from_workspace(onboarded_workspace)
    catalog.add_entry("prints", "2024", PrintEntry(preset="quick", from_scratch=False))
    catalog.write_file(onboarded_workspace)
    options = ("--name", "2024", "--preset", "quick")
    result = run("print", "add", tmp_path / "wide.png", *options, cwd=onboarded_workspace.root)
    assert "render" not in list_executed_stages(result) and "train locator" in list_executed_stages(result)
    assert run("models", "promote", "2024", "1", cwd=onboarded_workspace.root).returncode == 0
    onboard = ("onboard", "designs/waves.png", "--name", "волна", "--print", "2024", "--preset", "quick")
    assert (
        list_executed_stages(run(*onboard, "--model", "finisher", cwd=onboarded_workspace.root))
        == DESIGN_STAGES
    )
    names = [version["name"] for version in list_versions(run, onboarded_workspace)]
    assert sorted(names) == ["design.waves", "design.волна.2024", "print.2024"]

    frame = cv2.copyMakeBorder(wide, 90, 90, 120, 120, cv2.BORDER_CONSTANT, value=(200, 200, 200))
    tee = livetee.load(print="2024", workspace=onboarded_workspace.root)
    assert np.allclose(tee.track(frame)[0].uv[165, 220], 0.25, atol=0.005)
    design = read_rgb(onboarded_workspace.get_image_path("designs", "волна"))
    center = tee.apply(frame, "волна")[90:390, 170:470].astype(int)
    assert np.abs(center - cv2.resize(design, (300, 300))).mean() < 15


def test_a_unet_is_compared_promoted_served_and_rolled_back(
    onboarded_workspace, run, make_test_frame, tmp_path
):
    def run_checked(*arguments):
        result = run(*arguments, cwd=onboarded_workspace.root)
        assert result.returncode == 0, result.stderr
        return result

    frame, _, mask = make_test_frame()
    tee = livetee.load(workspace=onboarded_workspace.root)
    finisher_output = tee.apply(frame, "waves")
    result = run_checked(
        "onboard", "designs/waves.png", "--preset", "quick", "--backbone", "mobilenetv3_small_100"
    )
    assert list_executed_stages(result) == ["pretrain encoder", *DESIGN_STAGES[3:]]
    assert "version 1 stays the champion" in result.stdout
    encoder = load_file(
        onboarded_workspace.get_model_directory("encoders", "mobilenetv3_small_100+quick")
        / "encoder.safetensors"
    )
    unet = load_file(
        onboarded_workspace.get_model_directory("designs", "waves") / "export" / "unet.safetensors"
    )
    assert all(
        np.array_equal(value, unet[f"body.layers.0.0.encoder.{name}"]) for name, value in encoder.items()
    )

    table = run_checked("models", "compare", "-o", tmp_path / "sheet.png").stdout
    rows = {label.strip(): float(psnr) for label, psnr in re.findall(r"\| (.+?) \| +([\d.]+) \|.*", table)}
    assert list(rows) == [
        "composite",
        "general",
        "v1 finisher perceptual *",
        "v2 unet mobilenetv3_small_100 perceptual",
    ]
    assert min(rows, key=rows.get).startswith("v2")
    assert read_rgb(tmp_path / "sheet.png").shape[1] == 6 * 192

    run_checked("models", "promote", "waves", "2")
    background_mask = cv2.dilate(mask.astype(np.uint8), np.ones((33, 33))) == 0
    for unet_output in (tee.apply(frame, "waves"), tee.stream("waves", box=(190, 110, 260, 260))(frame)):
        assert np.array_equal(unet_output[background_mask], frame[background_mask])
        assert (
            min(np.abs(unet_output.astype(int) - other)[mask].mean() for other in (frame, finisher_output))
            > 15
        )
    run_checked("models", "rollback", "design.waves")
    assert np.array_equal(tee.apply(frame, "waves"), finisher_output)


def test_locators_are_compared_in_mlflow(onboarded_workspace, run):
    result = run("models", "locators", "--preset", "quick", cwd=onboarded_workspace.root)
    assert list_executed_stages(result) == ["compare locators"] and "Mean error, px" in result.stdout
    client = mlflow.MlflowClient(onboarded_workspace.mlflow_uri)
    runs = client.search_runs([client.get_experiment_by_name("locators").experiment_id])
    errors = {mlflow_run.info.run_name: mlflow_run.data.metrics["landmark_error_px"] for mlflow_run in runs}
    assert errors.pop("base in-use") < 0.5 * min(errors.values())
    assert set(errors) == {"base plain-cnn", "base resnet18", "base heat-maps"}
    assert sum("locator_valid_loss" in mlflow_run.data.metrics for mlflow_run in runs) == 3
    assert {file.path for file in client.list_artifacts(runs[0].info.run_id, "samples")} == {
        "samples/best.png",
        "samples/worst.png",
    }


@pytest.mark.parametrize(
    ("arguments", "error_message"),
    [
        (["onboard", "designs/waves.png", "--material", "foil", "--model", "finisher"], "its own model"),
        (["onboard", "designs/waves.png", "--backbone", "hf-hub:a/b"], "timm has no model"),
        (
            ["onboard", "designs/waves.png", "--model", "finisher", "--backbone", "resnet18"],
            "has no backbone",
        ),
        (["models", "promote", "waves", "9"], "has no version 9"),
        (["models", "rollback", "ripples"], "there is no model 'ripples'"),
    ],
)
def test_a_bad_choice_of_model_prints_one_error_line(first_onboarding, run, arguments, error_message):
    result = run(*arguments, cwd=first_onboarding[0].root)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and error_message in line
