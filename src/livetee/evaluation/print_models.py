"""Scores a print's exported models on held-out scenes, at any rotation and size, with no box given."""

from collections.abc import Iterator
from pathlib import Path

from livetee.datasets.print_artwork import PrintArtwork
from livetee.evaluation.tracking import TrackingTestCase, generate_tracking_cases, score_tracking
from livetee.geometry.texture import Texture
from livetee.media.image_color import flatten_on_white
from livetee.media.image_io import read_rgba
from livetee.model_kinds import ModelKind
from livetee.synth.scenes import list_scene_files
from livetee.tee import Tee
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params


def generate_print_cases(workspace: Workspace, name: str) -> Iterator[TrackingTestCase]:
    entry = Catalog.from_workspace(workspace).prints[name]
    scenes = list_scene_files(workspace.get_scene_directory(entry.preset), "test")
    pixels, seed = (
        read_rgba(workspace.get_image_path(ModelKind.PRINT, name)),
        Params.from_workspace(workspace).seed,
    )
    artwork = (
        PrintArtwork.from_pixels(pixels) if entry.tuned else PrintArtwork(Texture(flatten_on_white(pixels)))
    )
    return generate_tracking_cases(scenes, artwork.texture, seed, cloth_color=artwork.cloth_color)


def score_print_models(workspace: Workspace, name: str, directory: Path) -> dict[str, float]:
    return score_tracking(Tee(directory).track, generate_print_cases(workspace, name))
