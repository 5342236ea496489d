"""Scores a trained garment network beside the shipped one."""

import json

from livetee.evaluation.garment_network import score_garment_network
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY
from livetee.synth.garment_scenes import read_garment_scenes
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params


def evaluate_garment_network(workspace: Workspace, preset: str) -> None:
    directory, seed = workspace.get_model_directory("garments", preset), Params.from_workspace(workspace).seed
    scenes = read_garment_scenes(workspace.get_garment_scene_directory(preset), "test")
    metrics = {
        prefix + name: value
        for prefix, source in (("", directory / "trained"), ("shipped_", BUNDLED_MOCKUP_DIRECTORY))
        for name, value in score_garment_network(source / "garment.onnx", scenes, seed).items()
    }
    (directory / "metrics.json").write_text(json.dumps(metrics, indent=1))
