import shutil

import pytest
from dvc.repo import Repo
from hypothesis import given
from hypothesis import strategies as st

from livetee.errors import LiveteeError
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import FORMAT, MARKER, Workspace
from livetee.workspace.migrations import migrate_workspace
from livetee.workspace.names import validate_name
from livetee.workspace.params import Params
from livetee.workspace.scaffold import create_workspace


@given(st.text())
def test_an_accepted_name_has_no_special_characters_for_a_shell_or_a_path(text):
    try:
        name = validate_name(text)
    except LiveteeError:
        return
    assert name[0].isalnum() and all(letter.isalnum() or letter in "-_" for letter in name)


@pytest.mark.parametrize("name", ["../x", "a; b", "", "-rf", "a\n", "a.b", "${x}", "a+b", "x" * 49])
def test_a_dangerous_name_is_refused(name):
    with pytest.raises(LiveteeError, match="cannot be a name"):
        validate_name(name)


def test_params_saved_by_a_windows_editor_parse_identically(empty):
    path, clean = empty.root / "params.yaml", Params.from_workspace(empty)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert Params.from_workspace(empty) == clean


def test_a_misspelt_setting_is_named(empty):
    path = empty.root / "params.yaml"
    path.write_text(path.read_text() + "sead: 3\n")
    with pytest.raises(LiveteeError, match=r"params\.yaml: sead"):
        Params.from_workspace(empty)


def test_a_workspace_from_a_later_release_is_refused(empty):
    (empty.root / MARKER).write_text("format = 99")
    with pytest.raises(LiveteeError, match="format 99"):
        Workspace.find_enclosing(empty.root / "designs")


def test_init_keeps_existing_files(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(LiveteeError, match=r"already has a params\.yaml"):
        create_workspace(tmp_path)
    (tmp_path / "params.yaml").unlink()
    create_workspace(tmp_path)
    assert (tmp_path / ".gitignore").read_text().startswith("mine\n/")


def test_a_workspace_of_format_1_keeps_its_settings_and_gains_the_new_ones(empty, checkout):
    for path in (checkout / "tests" / "workspace" / "format-1").iterdir():
        shutil.copy(path, empty.root)
    stages = (empty.root / "dvc.yaml").read_text()
    workspace = migrate_workspace(Workspace.require_enclosing(empty.root))
    params, (entry,) = Params.from_workspace(workspace), Catalog.from_workspace(workspace).designs.values()
    assert (params.seed, params.get_preset("mine").finisher.steps, params.get_preset("mine").unet.sizes) == (
        7,
        50,
        [64, 128],
    )
    assert "# my own" in (empty.root / "params.yaml").read_text()
    assert (entry.run_title, workspace.format_version) == ("finisher nogan", FORMAT)
    assert (empty.root / "dvc.format-1.yaml").read_text() == stages
    with Repo(str(empty.root)) as repo:
        assert "train_design@waves" in [stage.name for stage in repo.index.stages]


def test_a_workspace_of_format_2_keeps_its_designs_and_gains_the_mockup_settings(empty, checkout):
    shutil.copytree(checkout / "tests" / "workspace" / "format-2", empty.root, dirs_exist_ok=True)
    workspace = migrate_workspace(Workspace.require_enclosing(empty.root))
    assert (
        Params.from_workspace(workspace).get_preset("full").latents.size == 224
        and workspace.format_version == FORMAT
    )
    with Repo(str(empty.root)) as repo:
        assert "train_design@waves" in [stage.name for stage in repo.index.stages]


def test_a_workspace_of_format_3_keeps_the_stages_and_parameters_of_its_prints(empty, checkout):
    def describe_stages():
        with Repo(str(empty.root)) as repo:
            return {
                stage.name: (
                    stage.cmd,
                    {path.def_path for path in (*stage.deps, *stage.outs)} - {"code.yaml"},
                    [values.read_params() for values in stage.params if values.def_path != "code.yaml"],
                )
                for stage in repo.index.stages
                if not stage.name.startswith(("evaluate_", "measure_"))  # these gained inputs, or are new
            }

    shutil.copytree(checkout / "tests" / "workspace" / "format-3", empty.root, dirs_exist_ok=True)
    expected = describe_stages()
    workspace = migrate_workspace(Workspace.require_enclosing(empty.root))
    assert "train_locator@poster" in expected and describe_stages() == expected
    assert (
        workspace.format_version == FORMAT and Params.from_workspace(workspace).get_preset("full").tune.cases
    )
