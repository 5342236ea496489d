import json
import re
import shutil

import av
import mlflow
import numpy as np
from processes import list_executed_stages, list_versions

import livetee
from livetee.media.image_io import read_rgb
from livetee.orchestration.removal import apply_removal, plan_removal
from livetee.registry.promotion import Gate
from livetee.registry.promotion_policy import PROMOTION_CHECKS

MATERIAL_STAGES = [f"{verb} material" for verb in ("render", "validate", "train", "export", "evaluate")]
DISTANCES = {f"{prefix}perceptual_distance" for prefix in ("", "general_", "baked_")}


def test_a_design_becomes_foil_and_then_flat_again(onboarded_workspace, run, make_test_frame, shirt_photos):
    workspace, root, frame = onboarded_workspace, onboarded_workspace.root, make_test_frame()[0]
    (root / "garments").mkdir()
    shutil.copy(shirt_photos / "dark.jpg", root / "garments")
    tee, gate = livetee.load(workspace=root), Gate(workspace, "designs", "waves")
    flat, listing_path = tee.apply(frame, root / "designs/waves.png"), root / "listings/waves/dark.jpg"
    onboard = "onboard", "designs/waves.png", "--preset", "quick"

    result = run(*onboard, "--material", "foil", "--recipe", "nogan", cwd=root)
    assert list_executed_stages(result) == [*MATERIAL_STAGES, "register design", "render listing"]
    with av.open(re.search("In motion: (.*)", result.stdout)[1]) as clip:
        assert next(clip.decode(video=0)).width == 4 * 2 * 96
    _, version = list_versions(run, workspace)
    assert version["title"] == "foil nogan" and {*DISTANCES, "adversarial_valid_loss"} <= set(
        version["metrics"]
    )
    assert "against the baked texture" in result.stdout
    assert json.loads(run("status", "--json", program="dvc", cwd=root).stdout) == {}
    export_directory = workspace.get_model_directory("designs", "waves") / "export"
    assert "did not beat" in PROMOTION_CHECKS["designs"](workspace, "waves", {}, export_directory)

    gate.promote(2)
    foil, foil_listing = tee.apply(frame, "waves"), read_rgb(listing_path)
    assert np.abs(foil.astype(int) - flat).max() > 15
    model_directory = gate.registry.download_artifact(gate.name, 2, root / "model", "model")
    assert np.array_equal(mlflow.pyfunc.load_model(model_directory).predict(frame), foil)
    table = run("models", "compare", cwd=root).stdout
    assert "v2 foil nogan *" in table and "baked" in table and "another image or material: 1" in table

    gate.registry.set_champion_history(gate.name, [2])
    assert gate.roll_back() is None
    assert re.search("so the (baked texture|flat design) serves", str(gate.read_result()))
    assert tee.design("waves").material.network is None

    result = run(*onboard, "--material", "flat", cwd=root)
    assert list_executed_stages(result) == ["package design", "register design", "render listing"]
    assert "version 3 is the champion" in result.stdout and "needs no training" in result.stdout
    assert {*DISTANCES, "latency_ms"} <= set(list_versions(run, workspace)[2]["metrics"])
    assert np.array_equal(tee.apply(frame, "waves"), flat)
    assert not np.array_equal(read_rgb(listing_path), foil_listing)

    apply_removal(workspace, plan_removal(workspace, "waves"))
    assert not workspace.get_material_directory("waves").exists()
    assert "waves" not in (root / "dvc.lock").read_text()
