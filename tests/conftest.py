import json
import os
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from processes import PATH, SCRIPTS
from ruamel.yaml import YAML

import livetee
from livetee.media.image_io import write_photo
from livetee.prints.base_print import draw_base_print
from livetee.synth.procedural_textures import generate_artwork
from livetee.synth.scenes import list_scene_files
from livetee.workspace.layout import Workspace
from livetee.workspace.scaffold import create_workspace

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

CHECKOUT = Path(__file__).parents[1]
TINY_TRAINING_CONFIG = {"steps": 3, "rate": 0.0002}
TINY_PRESET = {
    "simulate": {"train": 2, "valid": 1, "test": 2, "frames": 12},
    "render": {"views": 2, "size": 192, "samples": 2},
    "pairs": {"count": 2, "size": 192, "samples": 4},
    **dict.fromkeys(
        ("locator", "tracker", "general_finisher", "critic", "adversarial"), TINY_TRAINING_CONFIG
    ),
    **dict.fromkeys(("draper", "mockup_finisher"), TINY_TRAINING_CONFIG),
    "garment_scenes": {"train": 2, "valid": 1, "test": 2, "size": 128, "samples": 1},
    "garment_network": {"steps": 2, "rate": 0.0002, "batch": 2, "checks": 2},
    "latents": {**TINY_TRAINING_CONFIG, "batch": 4, "checks": 1, "size": 112, "samples": 32},
    "diffusion": {**TINY_TRAINING_CONFIG, "batch": 4, "checks": 1, "width": 8},
    **{
        phase: {**TINY_TRAINING_CONFIG, "steps": 2, "batch": 8, "checks": 1, "scenes": 4, "cases": 2}
        for phase in ("tune", "template_networks")
    },
    "material_pairs": {
        "train": 4,
        "valid": 2,
        "test": 2,
        "clip": 2,
        "size": 96,
        "samples": 3,
        "texture": 128,
    },
    "material": {"steps": 8, "rate": 0.02, "batch": 4, "checks": 1, "sizes": [48]},
    "finisher": {"steps": 12, "rate": 0.0005, "checks": 4},
    **{
        phase: {**TINY_TRAINING_CONFIG, "batch": 4, "checks": 1, "sizes": [64]}
        for phase in ("encoder", "unet")
    },
}


def _run_program(*arguments, cwd, program="livetee", **environment):
    return subprocess.run(
        [SCRIPTS / program, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PATH": PATH, **environment},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="session")
def run():
    """Runs an installed command as a user would."""
    return _run_program


@pytest.fixture(scope="session")
def checkout():
    return CHECKOUT


@pytest.fixture(scope="session")
def shirt_photos():
    """The directory of two real photos of flat shirts, dark.jpg and dotted.jpg."""
    return CHECKOUT / "tests" / "shirts"


@pytest.fixture(scope="session")
def tee():
    return livetee.load()


@pytest.fixture(scope="session")
def make_test_frame():
    """A factory that warps the base print onto plain cloth and returns the frame, its true uv and mask."""
    image = draw_base_print(512)

    def render_frame(center=(320, 240), side=260, degrees=0, size=(640, 480), mirrored=False, wave=0.012):
        xy = np.dstack(np.meshgrid(np.arange(size[0]), np.arange(size[1]))) - center
        rotation = cv2.getRotationMatrix2D((0, 0), degrees, 1 / side)[:, :2]
        uv = xy @ rotation.T * [-1 if mirrored else 1, 1] + 0.5
        uv = (uv + wave * np.sin(7 * uv[..., ::-1])).astype(np.float32)
        mask = np.abs(uv - 0.5).max(axis=-1) < 0.5
        texture_side = min(side, 512)
        small = cv2.resize(image, (texture_side, texture_side), interpolation=cv2.INTER_AREA)
        ink = cv2.remap(
            small, uv * texture_side - 0.5, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        frame = cv2.GaussianBlur(np.where(mask[..., None], ink, (90, 120, 150)) * 0.9, (0, 0), 0.6)
        return frame.round().astype(np.uint8), uv, mask

    return render_frame


def _create_tiny_workspace(directory):
    create_workspace(directory)
    params = YAML(typ="safe").load(directory / "params.yaml")
    params["presets"]["quick"] = TINY_PRESET
    YAML(typ="safe").dump(params, directory / "params.yaml")
    return Workspace(directory)


@pytest.fixture
def empty(tmp_path):
    """A new workspace whose quick preset is tiny."""
    return _create_tiny_workspace(tmp_path / "empty")


@pytest.fixture(scope="session")
def first_onboarding(tmp_path_factory):
    """A workspace, with a space in its path, after the real flow has onboarded 'waves'."""
    directory = tmp_path_factory.getbasetemp()
    directory = (
        directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory
    ) / "first"  # workers share it
    with FileLock(f"{directory}.lock"):
        if not directory.exists():
            workspace = _create_tiny_workspace(directory / "my shop")
            write_photo(directory / "waves.png", generate_artwork(np.random.default_rng(3)))
            result = _run_program(
                "onboard",
                directory / "waves.png",
                "--preset",
                "quick",
                "--recipe",
                "perceptual",
                cwd=workspace.root,
            )
            if "To overrule this" in result.stdout:  # twelve steps may give no gain beyond noise
                _run_program("models", "promote", "waves", "1", cwd=workspace.root)
            (directory / "result.json").write_text(json.dumps(vars(result), default=str))
    result = subprocess.CompletedProcess(**json.loads((directory / "result.json").read_text()))
    assert result.returncode == 0, result.stderr
    return Workspace(directory / "my shop"), result


@pytest.fixture
def onboarded_workspace(first_onboarding, tmp_path):
    """A modifiable copy of the workspace from `first_onboarding`."""
    return Workspace(shutil.copytree(first_onboarding[0].root, tmp_path / "copy"))


@pytest.fixture(scope="session")
def template_synthesizer(first_onboarding):
    """Half of its samples show the base print, and the others procedural artwork."""
    from livetee.datasets.asset_bank import load_artwork_bank, load_scene_bank  # loads torch
    from livetee.datasets.print_artwork import PrintArtwork
    from livetee.datasets.template_samples import TemplateSynthesizer
    from livetee.models.device import select_device

    device, files = (
        select_device(),
        list_scene_files(first_onboarding[0].get_scene_directory("quick"), "train"),
    )
    known_print = PrintArtwork.from_pixels(draw_base_print(256)).to_known_print(0.5, device)
    return TemplateSynthesizer(
        load_scene_bank(files, 4, device), load_artwork_bank(None, 24, device), known_print
    )
