"""Trains three locator architectures with the same settings, and logs them and the champion in MLflow."""

import json
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from livetee.datasets.loader import Batches, DataModule
from livetee.datasets.tracking_samples import LandmarkSamples, LocatorSamples
from livetee.evaluation.contact_sheet import make_contact_sheet
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb, write_photo
from livetee.model_kinds import ModelKind
from livetee.models.keypoint_regressors import (
    compute_landmark_error,
    create_plain_cnn,
    create_pretrained_resnet,
    decode_landmarks,
)
from livetee.models.networks import Locator
from livetee.models.onnx_export import export_network
from livetee.models.weights import load_weights
from livetee.registry.client import open_registry
from livetee.registry.provenance import get_code_version
from livetee.registry.run_logging import RunRecord
from livetee.runtime.onnx_session import Network
from livetee.synth.scenes import list_scene_files
from livetee.training.history import TrainingHistory
from livetee.training.losses import compute_locator_loss
from livetee.training.trainer import fit_model
from livetee.utils.hashing import compute_digest
from livetee.utils.timing import measure_milliseconds
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params

LOCATORS = {"plain-cnn": create_plain_cnn, "resnet18": create_pretrained_resnet, "heat-maps": Locator}
MAX_CASE_COUNT, PLOTTED_CASE_COUNT, ZOOM = 512, 4, 3
MIN_VISIBLE_LANDMARKS = 4  # for a case to be scored

Case = tuple[np.ndarray, np.ndarray]  # (3, H, W) pixels, and (N, 3) landmarks as x, y and visibility


def _plot_landmarks(pixels: np.ndarray, landmarks: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    image = cv2.resize(pixels.transpose(1, 2, 0), None, fx=ZOOM, fy=ZOOM)
    visible = ground_truth[:, 2] > 0
    for predicted, expected in (
        ((np.stack([landmarks, ground_truth[:, :2]], 1)[visible] + 0.5) * ZOOM).astype(int).tolist()
    ):
        cv2.line(image, predicted, expected, (255, 255, 255), 1, cv2.LINE_AA)
        for point, color, radius in (
            (expected, (0, 0, 0), 6),
            (expected, (0, 255, 0), 4),
            (predicted, (255, 0, 0), 3),
        ):
            cv2.circle(image, point, radius, color, -1, cv2.LINE_AA)
    return image


def _score_locator(model: nn.Module, cases: list[Case], sample_directory: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as temporary_path:
        path = Path(temporary_path, "locator.onnx")
        export_network(model.cpu(), path)
        network, size_bytes = Network(path), path.stat().st_size
    outputs = torch.from_numpy(np.stack([network(pixels)[0] for pixels, _ in cases]))
    landmarks = decode_landmarks(outputs) if isinstance(model, Locator) else outputs
    errors = [
        float(compute_landmark_error(predicted, torch.from_numpy(case[1])))
        for predicted, case in zip(landmarks, cases, strict=True)
    ]
    order = np.argsort(errors)
    for name, indices in (("best", order[:PLOTTED_CASE_COUNT]), ("worst", order[::-1][:PLOTTED_CASE_COUNT])):
        row = [
            _plot_landmarks(cases[index][0], landmarks[index].numpy(), cases[index][1]) for index in indices
        ]
        headings = [f"{errors[index]:.1f} px (green true, red predicted)" for index in indices]
        write_photo(sample_directory / f"{name}.png", make_contact_sheet(headings, [row]))
    return {
        "landmark_error_px": float(np.mean(errors)),
        "median_landmark_error_px": float(np.median(errors)),
        "latency_ms": float(np.median([measure_milliseconds(network, pixels) for pixels, _ in cases])),
        "size_mb": size_bytes / 1e6,
    }


def _generate_cases(print_texture: Texture, scenes: Path, seed: int, count: int) -> list[Case]:
    batch = next(
        iter(Batches(LandmarkSamples(print_texture), list_scene_files(scenes, "test"), [seed, 5], 1, count))
    )
    cases = zip(*(tensor.cpu().numpy() for tensor in batch), strict=True)
    return [
        (pixels, ground_truth)
        for pixels, ground_truth in cases
        if ground_truth[:, 2].sum() >= MIN_VISIBLE_LANDMARKS
    ]


def compare_locators(workspace: Workspace, name: str) -> None:
    params, preset = (
        Params.from_workspace(workspace),
        Catalog.from_workspace(workspace).locator_studies[name].preset,
    )
    config, scenes = params.get_preset(preset).locator, workspace.get_scene_directory(preset)
    champion_directory, directory = (
        workspace.get_champion_directory(ModelKind.PRINT, name),
        workspace.get_model_directory("locators", name),
    )
    print_texture = Texture(read_rgb(champion_directory / "print.png"))
    cases = _generate_cases(
        print_texture, scenes, params.seed, min(MAX_CASE_COUNT, config.steps * config.batch)
    )
    run_params = {"print": name, "seed": params.seed, "scenes_hash": compute_digest(scenes)}

    registry, scores = open_registry(workspace), {}
    has_locator = (champion_directory / "locator.safetensors").is_file()  # the template networks have none
    for architecture in [*LOCATORS, *["in-use"] * has_locator]:
        torch.manual_seed(params.seed)
        history = TrainingHistory(directory / architecture)
        hyperparameters = config.model_dump() if architecture in LOCATORS else {}
        model = (
            LOCATORS[architecture]()
            if hyperparameters
            else load_weights(champion_directory / "locator.safetensors")
        )
        if hyperparameters:
            has_heat_maps = isinstance(model, Locator)
            data = DataModule(
                (LocatorSamples if has_heat_maps else LandmarkSamples)(print_texture),
                scenes,
                params.seed,
                config,
            )
            loss = compute_locator_loss if has_heat_maps else compute_landmark_error
            fit_model(
                model, loss, data, config, f"training {architecture}", on_row=history.open_phase("locator")
            )
        sample_directory, title = history.directory / "samples", f"{name} {architecture}"
        scores[architecture] = _score_locator(model, cases, sample_directory)
        registry.log_run(
            RunRecord(
                "locators",
                title,
                run_params | hyperparameters,
                get_code_version(),
                scores[architecture],
                sample_directory,
                [history],
            )
        )
    (directory / "metrics.json").write_text(json.dumps(scores, indent=1))
