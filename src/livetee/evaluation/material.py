"""Scores a material's models on its Cycles pairs, through the code that serves them.

All draw on the render's own uv and light, because a material does not depend on a tracker.
"""

from pathlib import Path

import cv2
import numpy as np

from livetee.evaluation.contact_sheet import make_contact_sheet, zoom_image
from livetee.evaluation.design import SHEET_SCENES, Scores
from livetee.evaluation.image_metrics import score_rows
from livetee.evaluation.tracking import summarize_scores
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgba
from livetee.model_kinds import ModelKind
from livetee.runtime.material import MaterialImage, create_texture
from livetee.synth.material_pairs import BAKED_FILE, CLIP_SPLIT, MaterialPair, read_material_pairs
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace

CLIP_ZOOM = 2


def read_baselines(workspace: Workspace, key: str) -> dict[str, np.ndarray]:
    """RGBA by name: the flat design, and the material rendered once under even light."""
    design = Catalog.from_workspace(workspace).designs[key].design
    return {
        "general": read_rgba(workspace.get_image_path(ModelKind.DESIGN, design)),
        "baked": read_rgba(workspace.get_material_directory(key) / BAKED_FILE),
    }


def _draw_texture(pair: MaterialPair, texture: Texture) -> np.ndarray:
    return pair.layers.composite_design(texture, np.eye(3))[0]


class MaterialComparison:
    def __init__(self, workspace: Workspace, key: str, versions: dict[str, Path]) -> None:
        """`versions` are export directories, which are compared with the baselines."""
        self._directory = workspace.get_material_directory(key)
        self._textures = {name: Texture(pixels) for name, pixels in read_baselines(workspace, key).items()}
        self._textures |= {
            name: create_texture(MaterialImage.from_directory(path)) for name, path in versions.items()
        }

    def _draw_row(self, pair: MaterialPair) -> list[np.ndarray]:
        return [
            pair.plain,
            *(_draw_texture(pair, texture) for texture in self._textures.values()),
            pair.truth,
        ]

    def _find_ink(self, pair: MaterialPair) -> np.ndarray:
        """The scored pixels: bare cloth is the same for every model, and would dilute their differences."""
        alpha = pair.layers.composite_design(self._textures["general"], np.eye(3))[1]
        return alpha >= alpha.max() / 2

    def score_cases(self, split: str) -> dict[str, list[dict[str, float]]]:
        """The image metrics of each pair, by model."""
        pairs = read_material_pairs(self._directory, split)
        return score_rows(
            list(self._textures), ((self._draw_row(pair), self._find_ink(pair)) for pair in pairs)
        )

    def score_test_pairs(self) -> Scores:
        scores = Scores({name: summarize_scores(cases) for name, cases in self.score_cases("test").items()})
        for pair in read_material_pairs(self._directory, "test")[:SHEET_SCENES]:
            row, ink_positions = self._draw_row(pair), np.argwhere(self._find_ink(pair))
            center = ink_positions[len(ink_positions) // 3, ::-1]
            scores.rows += [row, [zoom_image(image, center) for image in row]]
        return scores

    def draw_clip(self) -> list[np.ndarray]:
        """The frames of the models beside the truth, as the cloth moves."""
        return [
            make_contact_sheet(
                [*self._textures, "truth"],
                [
                    [
                        cv2.resize(image, None, fx=CLIP_ZOOM, fy=CLIP_ZOOM, interpolation=cv2.INTER_CUBIC)
                        for image in self._draw_row(pair)[1:]
                    ]
                ],
            )
            for pair in read_material_pairs(self._directory, CLIP_SPLIT)
        ]
