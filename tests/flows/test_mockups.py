import json
import shutil

import mlflow
import numpy as np
from processes import list_executed_stages, list_versions

import livetee
from livetee.media.image_io import read_rgb, write_photo
from livetee.tasks.dispatch import get_stage_function
from livetee.workspace.catalog import Catalog, MockupEntry

PHOTO, BOX = np.full((200, 200, 3), 90, np.uint8), (40, 40, 120, 120)
RED = np.full((32, 32, 3), (220, 30, 30), np.uint8)


def test_a_diffusion_model_is_trained_registered_and_served(onboarded_workspace, run, tmp_path):
    write_photo(tmp_path / "shirt.png", PHOTO)
    mockup = ["mockup", tmp_path / "shirt.png", "--design", "waves", "--box", "40,40,120,120"]
    mockup += ["--method", "diffusion", "-o", tmp_path / "out.png"]
    (line,) = run(*mockup, cwd=onboarded_workspace.root).stderr.splitlines()
    assert line.endswith("livetee models mockups diffusion")

    result = run("models", "mockups", "diffusion", "--preset", "quick", cwd=onboarded_workspace.root)
    assert list_executed_stages(result) == [
        "cache latents",
        *(f"{verb} mockup" for verb in ("train", "export", "evaluate", "register")),
    ]
    version = list_versions(run, onboarded_workspace)[1]
    assert (version["name"], version["aliases"]) == ("mockup.diffusion", ["champion"])
    assert {"flat_psnr_dark", "multiplied_perceptual_distance_light", "detail"} < set(version["metrics"])

    assert run(*mockup, cwd=onboarded_workspace.root).returncode == 0
    changed = ((output := read_rgb(tmp_path / "out.png")) != PHOTO).any(axis=2)
    assert changed[40:160, 40:160].mean() > 0.9 and changed.sum() == changed[36:164, 36:164].sum()
    (directory,) = onboarded_workspace.state_directory.glob("artifacts/mockups/*/artifacts/model")
    model_input = {
        "photo": PHOTO,
        "design": read_rgb(onboarded_workspace.get_image_path("designs", "waves")),
        "box": BOX,
    }
    assert np.array_equal(mlflow.pyfunc.load_model(directory.as_posix()).predict(model_input), output)


def test_a_surface_model_serves_only_if_it_beats_the_shipped_one_or_is_promoted(
    onboarded_workspace, run, shirt_photos
):
    shutil.copytree(shirt_photos, onboarded_workspace.root / "artwork" / "shirts")
    catalog = Catalog.from_workspace(onboarded_workspace)
    catalog.mockups["surface"] = MockupEntry.from_method("surface", "quick", has_photos=True)
    catalog.write_file(onboarded_workspace)
    tee = livetee.load(workspace=onboarded_workspace.root)
    shipped = tee.mockup(PHOTO, RED, BOX)
    for stage in ("train", "export", "evaluate", "register"):
        get_stage_function(f"{stage}_mockup")(onboarded_workspace, "surface")
    promotion = json.loads(onboarded_workspace.get_champion_directory("mockups", "surface.json").read_text())
    assert promotion["objection"].startswith("did not beat the shipped models beyond noise")
    assert np.array_equal(tee.mockup(PHOTO, RED, BOX), shipped)

    assert run("models", "promote", "surface", "1", cwd=onboarded_workspace.root).returncode == 0
    assert not np.array_equal(tee.mockup(PHOTO, RED, BOX), shipped)
    assert (
        run("models", "rollback", "surface", cwd=onboarded_workspace.root).stdout
        == "The shipped models serve.\n"
    )
    assert np.array_equal(tee.mockup(PHOTO, RED, BOX), shipped)
