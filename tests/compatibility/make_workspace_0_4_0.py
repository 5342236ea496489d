"""Creates workspace-0.4.0.tar.zst's content. Run it with livetee 0.4.0 (commit 6d612b8) on Python 3.11.

Usage: python make_workspace_0_4_0.py OUTPUT_DIRECTORY
Then, with the current livetee: python released_workspace.py OUTPUT_DIRECTORY
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from ruamel.yaml import YAML
from safetensors.numpy import load_file, save_file

import livetee
from livetee.flows.inbox import Inbox
from livetee.media.photos import write_photo
from livetee.monitoring.sightings import Sightings
from livetee.synth.base_print import base_print
from livetee.tasks.settings import Catalog, MockupEntry, PrintEntry
from livetee.workspace import SHIPPED, Workspace

# At this learning rate the weights stay equal to the shipped ones, which the archive stores by reference.
PHASE = {"steps": 2, "rate": 1e-20, "checks": 1}
PRESET = {
    "simulate": {"train": 2, "valid": 1, "test": 2, "frames": 7},
    "render": {"views": 2, "size": 96, "samples": 2},
    "pairs": {"count": 2, "size": 128, "samples": 4},
    **dict.fromkeys(
        ("locator", "tracker", "general_finisher", "finisher", "draper", "mockup_finisher"), PHASE
    ),
}
DESIGN_COLORS = [(220, 30, 30), (30, 60, 220)]  # of versions 1 and 2

output_directory = Path(sys.argv[1]).absolute()
root = output_directory / "shop"


def run_module(module, *arguments, cwd=root):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, "-m", module, *map(str, arguments)], cwd=cwd, env=environment, check=True)


def run_livetee(*arguments, cwd=root):
    run_module("livetee", *arguments, cwd=cwd)


def reproduce_compressible(kind, *stages):
    """Runs the stages, then replaces their weights and sample images with ones that compress well."""
    for stage in stages:
        run_module("dvc", "repro", stage)
        for path in (root / "models" / kind).rglob("*.*"):
            if path.suffix == ".png" and path.parent.name != "export":
                Image.open(path).resize((32, 32)).save(path)
            elif path.suffix == ".safetensors" and kind == "prints":
                shutil.copyfile(SHIPPED / path.name, path)
            elif path.suffix == ".safetensors" and stage.startswith("train"):
                weights = load_file(path)
                save_file(
                    {name: np.where(values.ndim < 2, values, 0) for name, values in weights.items()}, path
                )
        run_module("dvc", "commit", "--force", stage)


output_directory.mkdir()
run_livetee("init", root, cwd=output_directory)
yaml = YAML()
params = yaml.load(root / "params.yaml")
params["presets"]["quick"].update(json.loads(json.dumps(PRESET)))
yaml.dump(params, root / "params.yaml")

poster = cv2.resize(base_print(200), (200, 150), interpolation=cv2.INTER_AREA)
write_photo(root / "prints" / "poster.png", poster)
catalog = Catalog.of(Workspace(root))
catalog.scene_sets, catalog.prints["poster"] = ["quick"], PrintEntry(preset="quick", from_scratch=False)
catalog.mockups["surface"] = MockupEntry.of("surface", "quick")
catalog.save(Workspace(root))
print_stages = ("train_locator", "train_tracker", "train_general_finisher", "evaluate_print")
reproduce_compressible("prints", *(f"{stage}@poster" for stage in print_stages))
reproduce_compressible("mockups", "train_mockup@surface", "evaluate_mockup@surface")
run_livetee("print", "add", "prints/poster.png", "--preset", "quick")
for version, color in enumerate(DESIGN_COLORS, 1):
    design = np.full((96, 128, 3), color, np.uint8)
    design[:16] = 255
    write_photo(output_directory / "flag.png", design)
    run_livetee("onboard", output_directory / "flag.png", "--print", "poster", "--preset", "quick")
    run_livetee("models", "promote", "design.flag.poster", version)
run_livetee("models", "mockups", "surface", "--preset", "quick")
run_livetee("models", "promote", "surface", 1)
run_livetee("clean")

(root / "designs" / "broken.png").write_text("not an image")
inbox = Inbox(Workspace(root), 1)
assert [inbox.take(now) for now in (0, 10)] == [[], ["broken.png"]]

photo = cv2.copyMakeBorder(poster, 45, 45, 60, 60, cv2.BORDER_CONSTANT, value=(200, 200, 200))
tee = livetee.load("poster", root)
for brightness in (1, 0.8, 0.6):
    Sightings(Workspace(root), "poster").add(tee.find((photo * brightness).astype(np.uint8))[0])
write_photo(output_directory / "photo.png", photo)
write_photo(output_directory / "applied.png", tee.apply(photo, "flag"))
write_photo(output_directory / "mockup.png", tee.mockup(np.full_like(photo, 180), "flag", (100, 70, 120, 90)))
