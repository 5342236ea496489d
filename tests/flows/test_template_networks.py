import re
import shutil

import cv2
import mlflow
import numpy as np
from processes import list_executed_stages, list_versions

import livetee
from livetee.evaluation.print_models import score_print_models
from livetee.media.image_io import read_rgba, write_photo
from livetee.prints.base_print import draw_base_print
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY
from livetee.utils.hashing import compute_digest

TUNING_STAGES = ["tune print", "export tuned print", "evaluate tuned print"]
RED = np.full((64, 64, 3), (220, 30, 30), np.uint8)


def list_changed_networks(directory):
    files = sorted(BUNDLED_TEMPLATE_DIRECTORY.glob("*.onnx"))
    return [file.stem for file in files if compute_digest(file) != compute_digest(directory / file.name)]


def load_only_model(workspace, experiment):
    (directory,) = workspace.state_directory.glob(f"artifacts/{experiment}/*/artifacts/model")
    return mlflow.pyfunc.load_model(directory.as_posix())


def test_a_print_is_tuned_on_footage_served_rebuilt_and_takes_a_design(
    onboarded_workspace, run, make_test_frame, tmp_path
):
    def run_checked(*arguments):
        result = run(*arguments, cwd=onboarded_workspace.root)
        assert result.returncode == 0, result.stderr
        return result

    alpha = cv2.circle(np.zeros((256, 256), np.uint8), (128, 128), 165, (255,), -1)
    write_photo(tmp_path / "tiles.png", np.dstack([draw_base_print(256), alpha]))
    photos = [tmp_path / f"photo-{index}.png" for index in range(4)]
    for index, path in enumerate(photos):
        write_photo(path, frame := make_test_frame((160, 120), 170, 6 * index, (320, 240))[0])
    result = run_checked("print", "add", tmp_path / "tiles.png", "--preset", "quick", "--footage", *photos)
    assert list_executed_stages(result) == ["validate print", *TUNING_STAGES, "register print"]
    assert re.search(r"a gain of [+-]\d.*\nCorrelation in held-out footage 0\.[5-9]", result.stdout)
    # Two steps and two cases give no gain beyond noise.
    assert "so the shipped networks serve" in result.stdout
    version = list_versions(run, onboarded_workspace)[1]
    assert (version["name"], version["aliases"], version["recipe"]) == ("print.tiles", [], "fine-tuning")
    assert {"psnr_gain", "shipped_found", "footage_correlation", "template_valid_loss"} < set(
        version["metrics"]
    )

    def apply_by_name():
        return livetee.load("tiles", onboarded_workspace.root).apply(frame, RED)

    champion = onboarded_workspace.get_champion_directory("prints", "tiles")
    untuned = livetee.load(tmp_path / "tiles.png").apply(frame, RED)
    assert np.array_equal(read_rgba(champion / "print.png")[..., 3], alpha)
    assert np.array_equal(apply_by_name(), untuned) and not np.array_equal(untuned, frame)
    run_checked("models", "promote", "tiles", "1")
    assert list_changed_networks(champion)[-3:] == ["detail", "photo_refiner", "video_refiner"]
    assert not np.array_equal(apply_by_name(), untuned)
    assert not np.array_equal(load_only_model(onboarded_workspace, "prints").predict(frame), frame)

    assert score_print_models(onboarded_workspace, "tiles", champion)["found"] > 0  # as the nightly flow does
    assert "1 sightings" in run("drift", photos[0], "--print", "tiles", cwd=onboarded_workspace.root).stdout

    result = run_checked(
        "onboard", "designs/waves.png", "--print", "tiles", "--preset", "quick", "--recipe", "perceptual"
    )
    assert "train design" in list_executed_stages(result) and "design.waves.tiles version 1" in result.stdout

    (footage_directory,) = onboarded_workspace.root.glob("footage/[!.]*/")
    shutil.rmtree(footage_directory)
    footage_directory.with_suffix(".dvc").unlink()
    run_checked("clean")
    result = run_checked("models", "rebuild", "print.tiles", "1")
    assert all(f"{category}: identical" in result.stdout for category in ("Data", "Weights"))

    assert run_checked("models", "rollback", "print.tiles").stdout == "The shipped networks serve.\n"
    assert np.array_equal(apply_by_name(), untuned)


def test_the_template_networks_are_trained_on_the_artwork_and_registered(
    onboarded_workspace, run, make_test_frame
):
    write_photo(onboarded_workspace.root / "artwork" / "photos" / "tiles.png", draw_base_print(128))
    result = run("models", "tracker", "--preset", "quick", cwd=onboarded_workspace.root)
    assert list_executed_stages(result) == [
        "train template networks",
        *(f"{verb} tracker" for verb in ("export", "evaluate", "register")),
    ]
    assert (
        "tracker.template version 1" in result.stdout and (onboarded_workspace.root / "artwork.dvc").is_file()
    )
    export_directory = onboarded_workspace.get_model_directory("trackers", "template") / "export"
    assert len(list_changed_networks(export_directory)) == 5
    frame = make_test_frame()[0]
    model_input = {"photo": frame, "print": draw_base_print(256), "design": RED}
    red, green, _ = load_only_model(onboarded_workspace, "trackers").predict(model_input)[200:280, 280:360].T
    assert red.mean() > 2 * green.mean()
