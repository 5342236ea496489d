"""Validates a material's renders before anything is trained on them."""

from collections import defaultdict
from typing import Any

import cv2
import numpy as np
from great_expectations import expectations

from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgba
from livetee.runtime.compositing import FIXED_POINT_SCALE, dilate_mask
from livetee.synth.material_pairs import BAKED_FILE, MaterialPair, read_material_pairs
from livetee.synth.scenes import SPLITS
from livetee.tasks.expectations import expect_between, run_suite
from livetee.workspace.layout import Workspace

SHADOW_REACH = 0.05  # of the image's side; raised ink changes the cloth around it by this much at most


def _measure_pair(pair: MaterialPair, baked: Texture) -> dict[str, Any]:
    is_far = dilate_mask(pair.design_mask, SHADOW_REACH * len(pair.uv)) == 0
    # Blurred, because the denoiser leaves artifacts and the layers' edges are not anti-aliased.
    change = np.abs(cv2.blur(pair.truth - pair.plain.astype(np.float32), (9, 9)))[is_far]
    return {
        "simulation": pair.simulation.item(),
        "not_finite": int((~np.isfinite(pair.uv)).sum()),
        "visible_share": pair.design_mask.mean(),
        "ink_pixels": int((pair.layers.composite_design(baked, np.eye(3))[1] > 0).sum()),
        "exposure": np.median(pair.light[pair.design_mask, :3]) / FIXED_POINT_SCALE,
        "change_away": np.median(change) if change.size else 0,  # foil reflects onto some of the cloth
    }


def validate_material(workspace: Workspace, key: str) -> None:
    directory = workspace.get_material_directory(key)
    baked = Texture(read_rgba(directory / BAKED_FILE))
    rows = [
        {"split": split, **_measure_pair(pair, baked)}
        for split in SPLITS
        for pair in read_material_pairs(directory, split)
    ]
    splits = defaultdict(set)
    for row in rows:
        splits[row["simulation"]].add(row["split"])
    checks = {
        "finite uv": expect_between("not_finite", 0, 0),
        "the design is in view": expect_between("visible_share", 0.001),
        "the material has ink": expectations.ExpectColumnMedianToBeBetween(column="ink_pixels", min_value=1),
        "exposure": expect_between("exposure", 0.05, 1.25),
        "pairs identical away from the design": expect_between("change_away", 0, 8),
        "every split has pairs": expectations.ExpectColumnDistinctValuesToEqualSet(
            column="split", value_set=list(SPLITS)
        ),
        "no simulation in two splits": expect_between("splits", 1, 1),
    }
    rows = [row | {"splits": len(splits[row["simulation"]])} for row in rows]
    run_suite("the material", rows, checks, workspace.get_report_directory("material", key))
