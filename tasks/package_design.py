"""Exports and evaluates a flat design that is not trained."""

import json
import shutil

from livetee.evaluation.contact_sheet import make_contact_sheet
from livetee.evaluation.design_validation import DesignValidation
from livetee.media.image_io import write_photo
from livetee.model_kinds import ModelKind
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace


def package_design(workspace: Workspace, key: str) -> None:
    entry = Catalog.from_workspace(workspace).designs[key]
    model_directory = workspace.get_model_directory(ModelKind.DESIGN, key)
    (model_directory / "export").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(
        workspace.get_image_path(ModelKind.DESIGN, entry.design), model_directory / "export" / "design.png"
    )
    scores = DesignValidation.from_workspace(workspace, key).score_test_scenes({})
    write_photo(model_directory / "samples" / "sheet.png", scores.make_sheet())
    rows = [[row[0], row[-2]] for row in scores.rows[:3]]
    write_photo(
        model_directory / "samples" / "before-after.png",
        make_contact_sheet(["before (rendered)", "after"], rows),
    )
    metrics = scores.means["general"] | scores.list_flat_baselines()
    (model_directory / "metrics.json").write_text(json.dumps(metrics, indent=1))
