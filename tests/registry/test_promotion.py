import shutil
import struct
from functools import partial

import mlflow
import numpy as np
import onnx
import pytest

import livetee
from livetee.errors import LiveteeError
from livetee.media.image_io import read_rgb, write_photo
from livetee.prints.base_print import draw_base_print
from livetee.registry import promotion_policy
from livetee.registry.client import Candidate
from livetee.registry.promotion import Gate
from livetee.registry.run_logging import RunRecord
from livetee.registry.snapshot import read_data_hashes
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY
from livetee.workspace.catalog import Catalog, PrintEntry
from livetee.workspace.layout import Workspace
from livetee.workspace.params import edit_params


class GateHarness:
    """Submits fake versions of design.a, each identified by a label file."""

    def __init__(self, workspace, directory):
        self.workspace, self.directory, self.baselines = workspace, directory, []

    @property
    def promotion_gate(self):
        return Gate(self.workspace, "designs", "a")

    @property
    def served_labels(self):
        return [
            path.read_text() for path in self.workspace.get_champion_directory("designs", "a").glob("label")
        ]

    def submit_candidate(self, label, wins, gray=0, objection="lost"):
        def check_candidate(champion):
            self.baselines.append(champion and (champion / "label").read_text())
            return None if wins else objection

        directory = self.directory / label
        write_photo(directory / "design.png", np.full((8, 8, 3), gray, np.uint8))
        (directory / "label").write_text(label)
        record = RunRecord("designs", label, {"recipe": "perceptual"}, {}, {"psnr": 30}, directory)
        self.promotion_gate.submit_candidate(Candidate(directory, None, record), check_candidate)
        return self.served_labels


@pytest.fixture
def gate_harness(empty, tmp_path):
    return GateHarness(empty, tmp_path)


def test_a_champion_from_another_store_serves_until_it_is_beaten(gate_harness, empty):
    gate_harness.submit_candidate("first", wins=True)
    gate_harness.workspace = Workspace(
        shutil.copytree(empty.root, empty.root.with_name("clone"), ignore=shutil.ignore_patterns(".livetee"))
    )
    assert gate_harness.submit_candidate("worse", wins=False) == ["first"] and gate_harness.baselines == [
        None,
        "first",
    ]
    assert [version["title"] for version in gate_harness.promotion_gate.registry.list_versions()] == [
        "inherited",
        "perceptual",
    ]


def test_only_a_winner_becomes_champion_also_after_the_workspace_moves(gate_harness, empty, tmp_path):
    assert gate_harness.submit_candidate("poor", wins=False) == []
    assert gate_harness.submit_candidate("good", wins=True) == ["good"]
    gate_harness.workspace = Workspace(empty.root.rename(tmp_path / "moved here"))
    assert gate_harness.submit_candidate("worse", wins=False) == ["good"]
    assert (
        gate_harness.submit_candidate("best", wins=True)
        == gate_harness.submit_candidate("best", wins=True)
        == ["best"]
    )
    assert gate_harness.baselines == [None, None, "good", "good"]
    assert [version["aliases"] for version in gate_harness.promotion_gate.registry.list_versions()] == [
        [],
        [],
        [],
        ["champion"],
    ]
    assert not empty.root.exists()


def test_a_rollback_survives_a_rerun_and_ends_at_the_general_finisher(gate_harness):
    for label in ("first", "second"):
        gate_harness.submit_candidate(label, wins=True)
    assert gate_harness.promotion_gate.roll_back() == 1 and gate_harness.submit_candidate(
        "second", wins=True
    ) == ["first"]
    assert gate_harness.promotion_gate.roll_back() is None and gate_harness.served_labels == []
    with pytest.raises(LiveteeError, match="no earlier champion"):
        gate_harness.promotion_gate.roll_back()


def test_the_champion_of_a_replaced_image_is_not_a_baseline_and_stops_serving(gate_harness):
    gate_harness.submit_candidate("old", wins=True)
    assert gate_harness.submit_candidate("new", wins=False, gray=200) == [] and gate_harness.baselines == [
        None,
        None,
    ]
    assert gate_harness.promotion_gate.roll_back() == 1 and gate_harness.served_labels == ["old"]


def test_a_rollback_restores_the_champions_image_unless_that_would_lose_one(gate_harness, empty):
    image_path = empty.get_image_path("designs", "a")
    gate_harness.submit_candidate("old", wins=True)
    gate_harness.submit_candidate("new", wins=True, gray=200)
    write_photo(image_path, np.full((8, 8, 3), 200, np.uint8))
    assert gate_harness.promotion_gate.roll_back() == 1 and read_rgb(image_path).max() == 0
    write_photo(image_path, np.full((8, 8, 3), 77, np.uint8))  # in no version
    gate_harness.promotion_gate.promote(2)
    assert read_rgb(image_path).max() == 77


def test_a_design_needs_a_gain_beyond_noise_on_validation_scenes(onboarded_workspace):
    workspace = onboarded_workspace
    for path in [*workspace.root.glob("data/scenes/quick/test-*"), *workspace.root.glob("data/pairs/*/*")]:
        path.unlink()
    directory = workspace.get_model_directory("designs", "waves") / "export"
    check = partial(promotion_policy.PROMOTION_CHECKS["designs"], workspace, "waves", {})
    assert check(directory).startswith("did not beat the champion beyond noise (a gain of +0.0000")
    shutil.copyfile(
        workspace.get_champion_directory("prints", "base") / "finisher.onnx", directory / "finisher.onnx"
    )
    assert check(None).startswith("did not beat the general finisher beyond noise (a gain of +0.0000")


def test_a_gain_must_exceed_the_noise_and_a_latency_must_be_slow_every_time():
    candidate = [0.30, 0.20, 0.10]
    assert promotion_policy._check_distances(candidate, {"it": [0.31, 0.21, 0.111]}) is None
    assert "beyond noise" in promotion_policy._check_distances(candidate, {"it": [0.40, 0.15, 0.12]})
    check_latency = partial(promotion_policy._check_latency, 33, {"latency_ms": 90, "general_latency_ms": 10})
    assert check_latency(iter([[80, 10], [30, 10]]).__next__) is None
    assert check_latency(lambda: [34, 10]) == "takes 34 ms a frame, over the budget of 33"


def test_only_a_rejection_for_latency_is_reconsidered(gate_harness):
    gate_harness.submit_candidate("poor", wins=False)
    assert gate_harness.submit_candidate("poor", wins=True) == []
    gate_harness.submit_candidate("slow", wins=False, objection="takes 34 ms a frame")
    assert gate_harness.submit_candidate("slow", wins=True) == ["slow"]


def test_a_version_records_its_inputs_and_loads_in_mlflow(first_onboarding, make_test_frame, monkeypatch):
    uri = first_onboarding[0].mlflow_uri
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    client = mlflow.MlflowClient(uri, uri)
    run = client.get_run(client.get_model_version_by_alias("design.waves", "champion").run_id)
    assert {"seed", "design_hash", "scenes_hash", "pairs_hash", "finisher.steps"} <= set(run.data.params)
    assert {"code_hash", "livetee_version", "code.train_design", "workspace_commit"} <= set(run.data.tags)
    assert (run.info.status, run.data.tags["trained_in_this_run"]) == ("FINISHED", "true")
    datasets = {item.dataset.name: item.dataset.digest for item in run.inputs.dataset_inputs}
    hashes = read_data_hashes(first_onboarding[0].root / "dvc.lock")
    assert all(datasets[path] == hashes[path] for path in ("data/scenes/quick", "data/pairs/waves"))
    assert len(client.get_metric_history(run.info.run_id, "generator_valid_loss")) == 1 + 4  # checks
    assert sum(file.path.endswith(".png") for file in client.list_artifacts(run.info.run_id, "images")) == 5
    assert run.info.run_name == "waves finisher perceptual"
    assert "samples/sheet.png" in [file.path for file in client.list_artifacts(run.info.run_id, "samples")]
    assert mlflow.onnx.load_model("models:/design.waves@champion").graph.input[0].name == "pixels"
    photo, model = make_test_frame()[0], mlflow.pyfunc.load_model("models:/design.waves@champion")
    assert np.array_equal(
        model.predict(photo), livetee.load(workspace=first_onboarding[0].root).apply(photo, "waves")
    )


def test_a_tuned_print_must_beat_both_the_shipped_networks_and_the_champion(
    onboarded_workspace, tmp_path, monkeypatch
):
    def copy_networks(directory, is_damaged):
        shutil.copytree(BUNDLED_TEMPLATE_DIRECTORY, directory, dirs_exist_ok=True)
        if is_damaged:  # its refiner rejects every match
            model = onnx.load(directory / "photo_refiner.onnx")
            (bias,) = (tensor for tensor in model.graph.initializer if "match_head.bias" in tensor.name)
            bias.raw_data = struct.pack("<f", -100)
            onnx.save(model, directory / "photo_refiner.onnx")
        return directory

    workspace = onboarded_workspace
    write_photo(workspace.get_image_path("prints", "tiles"), draw_base_print(256))
    catalog = Catalog.from_workspace(workspace)
    catalog.add_entry("prints", "tiles", PrintEntry(preset="quick", from_scratch=False, tuned=True))
    catalog.write_file(workspace)
    with edit_params(workspace) as params:
        params["presets"]["quick"]["tune"]["cases"] = 6
    candidate = copy_networks(workspace.get_model_directory("prints", "tiles") / "export", is_damaged=False)
    check = partial(promotion_policy.PROMOTION_CHECKS["prints"], workspace, "tiles", {})
    assert check(None).startswith("did not beat the shipped networks beyond noise (+0.00 +/- 0.00 dB")
    damaged = copy_networks(tmp_path / "damaged", is_damaged=True)
    monkeypatch.setattr(promotion_policy, "BUNDLED_TEMPLATE_DIRECTORY", damaged)
    assert check(None) is None
    assert check(candidate).startswith("did not beat the champion")
    copy_networks(candidate, is_damaged=True)
    assert check(None) == "found the print in no validation scene"
