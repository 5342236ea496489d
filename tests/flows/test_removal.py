import json

import mlflow
import numpy as np
import pytest
from processes import list_versions

from livetee.errors import LiveteeError
from livetee.media.image_io import write_photo
from livetee.orchestration.removal import apply_removal, plan_removal
from livetee.registry.snapshot import read_data_hashes
from livetee.workspace.catalog import Catalog, DesignEntry, PrintEntry


def test_a_removed_design_leaves_only_its_image_and_its_run(onboarded_workspace, run):
    workspace, root = onboarded_workspace, onboarded_workspace.root
    hashes, image = (
        read_data_hashes(root / "dvc.lock"),
        workspace.get_image_path("designs", "waves").read_bytes(),
    )
    result = run("remove", "waves", "--yes", cwd=root)
    assert result.returncode == 0, result.stderr
    assert list_versions(run, workspace) == [] and not list(root.glob("[!.]*/**/waves*"))
    assert "waves" not in (root / "dvc.lock").read_text() + (root / "catalog.yaml").read_text()
    assert [file.read_bytes() for file in workspace.state_directory.glob("removed/*/*")] == [image]

    assert run("clean", cwd=root).returncode == 0
    cached = {"".join(file.parts[-2:]) for file in root.glob(".dvc/cache/files/md5/*/*")}
    assert hashes["data/scenes/quick"] in cached and hashes["data/pairs/waves"] not in cached
    assert not list(workspace.state_directory.glob("artifacts/**/*.onnx"))
    assert len(mlflow.MlflowClient(workspace.mlflow_uri).search_runs(["1"])) == 1
    assert json.loads(run("status", "--json", program="dvc", cwd=root).stdout) == {}


def test_a_name_selects_one_kind_and_a_print_with_designs_is_kept(empty):
    catalog = Catalog.from_workspace(empty)
    catalog.add_entry("prints", "logo", PrintEntry(preset="quick", from_scratch=False, tuned=True))
    for print_name in ("base", "logo"):
        entry = DesignEntry(design="logo", print=print_name, preset="quick")
        catalog.add_entry("designs", entry.catalog_key, entry)
    catalog.write_file(empty)
    for path in ("designs/logo.png", "designs/logo.jpg", "prints/logo.png", "designs/untrained.png"):
        write_photo(empty.root / path, np.zeros((8, 8, 3), np.uint8))
    for name, message in {
        "logo": "both a design and a print",
        "print.logo": "livetee remove design.logo.logo",
        "base": "cannot be removed",
        "nothing": "no design or print",
        "../logo": "cannot be a name",
    }.items():
        with pytest.raises(LiveteeError, match=message):
            plan_removal(empty, name)
    for name, file_count in {"design.logo.logo": 4, "print.logo": 3, "logo": 1, "untrained": 0}.items():
        apply_removal(empty, plan_removal(empty, name))
        assert len(list(empty.root.glob("[dp]*s/*.*g"))) == file_count
    catalog = Catalog.from_workspace(empty)
    assert not catalog.designs and not catalog.tuned_prints
