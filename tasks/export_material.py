"""Exports a material's network, its texture at full resolution, and the baseline that serves without them."""

import shutil

import numpy as np

from livetee.evaluation.material import MaterialComparison, read_baselines
from livetee.media.image_io import read_rgb
from livetee.model_kinds import ModelKind
from livetee.models.material import MaterialGenerator, compute_texture_terms
from livetee.models.onnx_export import export_network
from livetee.models.weights import load_weights
from livetee.runtime.material import FORMAT, LAYERS_FILE, NETWORK_FILE, write_baseline
from livetee.synth.material_pairs import RELIEF_FILE
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace


def export_material(workspace: Workspace, key: str) -> None:
    entry, baselines = Catalog.from_workspace(workspace).designs[key], read_baselines(workspace, key)
    model_directory = workspace.get_model_directory(ModelKind.DESIGN, key)
    (directory := model_directory / "export").mkdir(exist_ok=True)
    shutil.copyfile(workspace.get_image_path(ModelKind.DESIGN, entry.design), directory / "design.png")

    relief = read_rgb(workspace.get_material_directory(key) / RELIEF_FILE)
    model = MaterialGenerator(compute_texture_terms(baselines["baked"], relief))
    load_weights(weights := model_directory / "generator" / "material.safetensors", model)
    shutil.copy(weights, directory)
    export_network(model.network, directory / NETWORK_FILE)
    np.savez_compressed(directory / LAYERS_FILE, format=FORMAT, layers=model.export_layers())

    cases = MaterialComparison(workspace, key, {}).score_cases("valid")
    baseline = min(cases, key=lambda name: sum(case["perceptual_distance"] for case in cases[name]))
    write_baseline(directory, entry.material, baseline, baselines[baseline])
