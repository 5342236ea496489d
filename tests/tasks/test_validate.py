import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from livetee.errors import LiveteeError
from livetee.media.image_io import write_photo
from livetee.prints.base_print import draw_base_print
from livetee.synth.pairs import Pair
from livetee.synth.scenes import Scene
from livetee.tasks import validate


def insert_nan(layer):
    layer = layer.copy()
    layer[3, 3] = np.nan
    return layer


def replace_facts(**facts):
    return lambda scene: replace(scene, facts=replace(scene.facts, **facts))


@pytest.mark.parametrize(
    ("check", "files", "corrupt"),
    [
        ("finite layers", "train-000-00*", lambda scene: replace(scene, light=insert_nan(scene.light))),
        ("UV range", "train-000-00*", lambda scene: replace(scene, uv=scene.uv * 50)),
        ("UV varies", "train-000-00*", lambda scene: replace(scene, uv=scene.uv * 0 + 0.5)),
        ("visible share", "train-000-00*", lambda scene: replace(scene, front=scene.front & False)),
        ("exposure", "train-000-00*", lambda scene: replace(scene, light=scene.light / 200)),
        ("exposure", "train-000-00*", lambda scene: replace(scene, light=scene.light * 20)),
        ("spread of poses", "*", replace_facts(view_angle=10)),
        ("spread of folds", "*", replace_facts(fold_angle=10)),
        ("shirts and sheets", "*", replace_facts(kind="sheet")),
    ],
)
def test_corrupt_scenes_fail_their_check(onboarded_workspace, check, files, corrupt):
    for path in onboarded_workspace.get_scene_directory("quick").glob(files):
        corrupt(Scene.read_npz(path)).save(path)
    with pytest.raises(LiveteeError, match=check):
        validate.validate_scenes(onboarded_workspace, "quick")
    assert not (onboarded_workspace.get_report_directory("scenes", "quick") / "passed.json").exists()


def test_a_scene_copied_across_splits_fails(onboarded_workspace):
    shutil.copy(
        onboarded_workspace.get_scene_directory("quick") / "test-000-00.npz",
        onboarded_workspace.get_scene_directory("quick") / "train-009-00.npz",
    )
    with pytest.raises(LiveteeError, match=r"scenes: no simulation in two splits \(see .*index\.html"):
        validate.validate_scenes(onboarded_workspace, "quick")


def test_a_missing_split_fails(onboarded_workspace):
    for path in onboarded_workspace.get_scene_directory("quick").glob("valid-*"):
        path.unlink()
    with pytest.raises(LiveteeError, match="every split has scenes"):
        validate.validate_scenes(onboarded_workspace, "quick")


def test_a_truncated_scene_is_named(onboarded_workspace):
    path = onboarded_workspace.get_scene_directory("quick") / "train-000-00.npz"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(LiveteeError, match="train-000-00"):
        validate.validate_scenes(onboarded_workspace, "quick")


@pytest.mark.parametrize(
    ("check", "corrupt"),
    [
        ("pairs identical away", lambda pair: replace(pair, truth=np.roll(pair.truth, 6, axis=1))),
        (
            "layers match Cycles",
            lambda pair: replace(pair, scene=replace(pair.scene, uv=pair.scene.uv + 0.03)),
        ),
    ],
)
def test_corrupt_pairs_fail_their_check(onboarded_workspace, check, corrupt):
    path = onboarded_workspace.get_pair_directory("waves") / "test-000.npz"
    corrupt(Pair.read_npz(path)).save(path)
    with pytest.raises(LiveteeError, match=check):
        validate.validate_pairs(onboarded_workspace, "waves")


@pytest.mark.parametrize(
    ("check", "pixels"),
    [
        ("at least 16 px", np.ones((8, 8, 3), np.uint8)),
        ("times as long as wide", np.ones((20, 900, 3), np.uint8)),
        ("not wholly transparent", np.zeros((64, 64, 4), np.uint8)),
    ],
)
def test_an_unusable_design_fails_its_check(onboarded_workspace, check, pixels):
    write_photo(onboarded_workspace.get_image_path("designs", "waves"), pixels)
    with pytest.raises(LiveteeError, match=check):
        validate.validate_design(onboarded_workspace, "waves")


@pytest.mark.parametrize(
    ("check", "pixels"),
    [
        ("at least 64 px", draw_base_print(48)),
        ("times as long as wide", draw_base_print(900)[:100]),
        ("not too plain", np.ones((99, 99, 3), np.uint8)),
        ("not too repetitive", np.tile(draw_base_print(256)[:64, :64], (5, 5, 1))),
    ],
)
def test_an_unusable_print_fails_its_check(empty, check, pixels):
    write_photo(empty.get_image_path("prints", "poster"), pixels)
    with pytest.raises(LiveteeError, match=check):
        validate.validate_print(empty, "poster")


def test_good_data_passes_and_leaves_data_docs(first_onboarding):
    report = first_onboarding[0].get_report_directory("scenes", "quick")
    assert json.loads((report / "passed.json").read_text())["rows"] == 10
    assert any("view_angle" in page.read_text() for page in (report / "docs" / "validations").rglob("*.html"))
