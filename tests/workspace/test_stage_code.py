import shutil

import pytest

from livetee.resources import PACKAGE_DIRECTORY
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.stage_code import compute_stage_digests, list_source_files

BLENDER_STAGES = {"simulate", "render", "render_garments", "render_pairs", "render_material"}


@pytest.fixture
def list_stale_stages(tmp_path):
    """Edits a copy of the package's source, and returns the stages whose digest changes."""
    for file in list_source_files():
        (target := tmp_path / file.relative_to(PACKAGE_DIRECTORY)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    digests = [compute_stage_digests(tmp_path)]

    def list_stale_stages(*edits):
        for path, old, new in edits:
            source = (tmp_path / path).read_text()
            assert old in source
            (tmp_path / path).write_text(source.replace(old, new, 1))
        digests.append(compute_stage_digests(tmp_path))
        return {name for name, digest in digests[-1].items() if digest != digests[-2][name]}

    return list_stale_stages


def test_a_stage_depends_on_the_code_that_it_runs_and_on_no_other(list_stale_stages):
    assert not list_stale_stages(
        ("tasks/train_design.py", "A finisher starts as", "It starts as"),
        ("synth/scenes.py", "\nSPLITS =", "\n# A comment.\nUNUSED_VALUE = 1\nSPLITS ="),
        ("cli/main.py", "Any print", "Every print"),
    )
    assert list_stale_stages(
        ("tasks/train_design.py", "    if entry.frozen:", "    raise ValueError\n    if entry.frozen:"),
        ("synth/blender/render.py", "SENSOR_NOISE = ", "SENSOR_NOISE = 2 * "),
    ) == {"train_design", "render_pairs"}
    stale = list_stale_stages(("training/trainer.py", "\nclass ", "\nraise ValueError\n\n\nclass "))
    assert {"train_design", "tune_print", "train_mockup"} <= stale and not stale & BLENDER_STAGES


def test_every_stage_lists_its_own_digest_as_a_parameter(checkout):
    for name, stage in read_yaml(checkout / "dvc.yaml")["stages"].items():
        assert {"code.yaml": [name]} in stage.get("do", stage)["params"]
