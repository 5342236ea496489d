"""Validates designs, prints, scenes and pairs before anything is trained on them."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from great_expectations import expectations

from livetee.errors import InvalidDesignError
from livetee.geometry.texture import Texture
from livetee.media.color import to_srgb
from livetee.media.image_io import read_rgb, read_rgba
from livetee.model_kinds import ModelKind
from livetee.prints.trackability import MIN_SCORE, score_print
from livetee.runtime.template import MAX_ASPECT, MIN_IMAGE_SIDE, MIN_TEXTURE_FRACTION, create_templates
from livetee.synth.garments import GARMENTS
from livetee.synth.pairs import read_pairs
from livetee.synth.scenes import SPLITS, Scene, list_scene_files
from livetee.tasks.expectations import expect_between, run_suite
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace


def _describe_shape(pixels: np.ndarray) -> dict[str, float]:
    return {"short_side": min(pixels.shape[:2]), "aspect": max(pixels.shape[:2]) / min(pixels.shape[:2])}


def validate_design(workspace: Workspace, key: str) -> None:
    rgba = read_rgba(
        workspace.get_image_path(ModelKind.DESIGN, Catalog.from_workspace(workspace).designs[key].design)
    )
    checks = {
        "at least 16 px each way": expect_between("short_side", 16),
        "at most 20 times as long as wide": expect_between("aspect", maximum=20),
        "not wholly transparent": expect_between("opacity", 1e-4),
    }
    row = {**_describe_shape(rgba), "opacity": rgba[..., 3].mean() / 255}
    run_suite("the design", [row], checks, workspace.get_report_directory("design", key), InvalidDesignError)


def _validate_template(rgba: np.ndarray, report_directory: Path) -> None:
    """`create_templates` raises the reason why a print cannot be tracked; the suite records the margins."""
    row = _describe_shape(rgba) | {"texture": create_templates(rgba, "the print")[0].texture_fraction}
    checks = {
        f"at least {MIN_IMAGE_SIDE} px each way": expect_between("short_side", MIN_IMAGE_SIDE),
        f"at most {MAX_ASPECT} times as long as wide": expect_between("aspect", maximum=MAX_ASPECT),
        "enough texture": expect_between("texture", MIN_TEXTURE_FRACTION),
    }
    run_suite("the print", [row], checks, report_directory)


def validate_print(workspace: Workspace, name: str) -> None:
    image_path = workspace.get_image_path(ModelKind.PRINT, name)
    if name in Catalog.from_workspace(workspace).tuned_prints:
        _validate_template(read_rgba(image_path), workspace.get_report_directory("print", name))
        return
    rgb = read_rgb(image_path)
    checks = {
        "at least 64 px each way": expect_between("short_side", 64),
        "at most 8 times as long as wide": expect_between("aspect", maximum=8),
        "not too plain": expect_between("detail", MIN_SCORE),
        "not too repetitive": expect_between("uniqueness", MIN_SCORE),
    }
    run_suite(
        "the print",
        [_describe_shape(rgb) | vars(score_print(rgb))],
        checks,
        workspace.get_report_directory("print", name),
    )


def _measure_scene(scene: Scene) -> dict[str, Any]:
    uv, printed = scene.uv[scene.front], scene.print_mask
    return {
        **vars(scene.facts),
        "not_finite": sum(
            (~np.isfinite(layer)).sum() for layer in (scene.uv, scene.light, scene.gloss, scene.backdrop)
        ),
        "uv_reach": np.abs(uv - 0.5).max() if len(uv) else None,
        "uv_span": np.ptp(uv, axis=0).max() if len(uv) else None,
        "visible_share": printed.mean(),
        "exposure": np.median(scene.light[printed].astype(float)) if printed.any() else None,
    }


def _list_layer_checks() -> dict[str, Any]:
    return {
        "finite layers": expect_between("not_finite", 0, 0),
        "UV range": expect_between("uv_reach", 0, 3),
        "UV varies": expect_between("uv_span", 0.3),
        "visible share": expect_between("visible_share", 0.05, 0.9),
        "exposure": expect_between("exposure", 0.02, 1.2),
    }


def validate_scenes(workspace: Workspace, scene_set: str) -> None:
    rows = [
        {"file": path.name, "split": split, **_measure_scene(Scene.read_npz(path))}
        for split in SPLITS
        for path in list_scene_files(workspace.get_scene_directory(scene_set), split)
    ]
    splits = defaultdict(set)
    for row in rows:
        splits[row["simulation"]].add(row["split"])
    checks = _list_layer_checks() | {
        "spread of poses": expectations.ExpectColumnStdevToBeBetween(column="view_angle", min_value=6),
        "spread of folds": expectations.ExpectColumnStdevToBeBetween(column="fold_angle", min_value=1.5),
        "shirts and sheets": expectations.ExpectColumnDistinctValuesToEqualSet(
            column="kind", value_set=list(GARMENTS)
        ),
        "every split has scenes": expectations.ExpectColumnDistinctValuesToEqualSet(
            column="split", value_set=list(SPLITS)
        ),
        "no simulation in two splits": expect_between("splits", 1, 1),
    }
    rows = [row | {"splits": len(splits[row["simulation"]])} for row in rows]
    run_suite("the scenes", rows, checks, workspace.get_report_directory("scenes", scene_set))


def validate_pairs(workspace: Workspace, key: str) -> None:
    directory = workspace.get_champion_directory(
        ModelKind.PRINT, Catalog.from_workspace(workspace).designs[key].print
    )
    print_texture = Texture(read_rgba(directory / "print.png"))
    rows = []
    for pair in read_pairs(workspace.get_pair_directory(key)):
        background_mask = cv2.dilate(pair.print_mask.view(np.uint8), np.ones((17, 17), np.uint8)) == 0
        # Blurred, because the denoiser leaves artifacts and the layers' edges are not anti-aliased.
        change = np.abs(cv2.blur(pair.truth - pair.photo.astype(np.float32), (9, 9)))
        layer_error = np.abs(
            cv2.blur(to_srgb(pair.composed(print_texture)).clip(0, 1) * 255 - pair.photo, (3, 3))
        )
        rows.append(
            _measure_scene(pair.scene)
            | {
                "change_away": np.percentile(change[background_mask], 99.5),
                "layer_gap": layer_error[pair.print_mask].mean(),
            }
        )
    checks = _list_layer_checks() | {
        "pairs identical away from the print": expect_between("change_away", 0, 8),
        "layers match Cycles": expect_between("layer_gap", 0, 12),
    }
    run_suite("the pairs", rows, checks, workspace.get_report_directory("pairs", key))
