import json
import shutil

import numpy as np

from livetee.datasets.garment_labels import label_photos
from livetee.media.image_io import read_rgb
from livetee.runtime.mockup import load_garment_detector
from livetee.tasks.dispatch import run_stage
from livetee.workspace.catalog import Catalog, GarmentNetworkEntry
from livetee.workspace.dvc_adapter import read_stage_graph


def test_the_stages_train_a_network_and_the_shipped_one_matches_the_renders_labels(empty, shirt_photos):
    shutil.copytree(shirt_photos, empty.root / "artwork" / "shirts")
    catalog = Catalog.from_workspace(empty)
    catalog.garment_networks["quick"] = GarmentNetworkEntry.from_workspace(empty, "quick")
    catalog.write_file(empty)
    for stage in read_stage_graph(empty.root).plan_stages("evaluate_garment_network@quick"):
        run_stage(empty, *stage.target.split("@"))
        assert all((empty.root / path).exists() for path in stage.outputs)
    directory = empty.get_model_directory("garments", "quick")
    assert (directory / "trained" / "garment.onnx").stat().st_size < 3e6
    metrics = json.loads((directory / "metrics.json").read_text())
    assert metrics["shipped_landmark_error_percent"] < 8 < metrics["landmark_error_percent"]
    assert metrics["shipped_mask_iou"] > 0.8


def test_only_photos_of_shirts_are_labelled(shirt_photos):
    photos = [np.full((300, 300, 3), 200, np.uint8), read_rgb(shirt_photos / "dark.jpg")]
    (label,) = label_photos(load_garment_detector(), photos)
    assert ((label.mask > 0) == (label.rgb.max(axis=2) < 130)).mean() > 0.97
