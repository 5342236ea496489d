import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from livetee.datasets.loader import DataModule
from livetee.datasets.tracking_samples import LocatorSamples
from livetee.errors import LiveteeError
from livetee.media.image_io import read_rgb
from livetee.models.networks import Locator
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY
from livetee.training.losses import compute_locator_loss
from livetee.training.lr_finder import find_rate
from livetee.training.trainer import fit_model
from livetee.workspace.training_config import TrainingConfig


@pytest.fixture
def locator_data(first_onboarding, tee):
    return DataModule(
        LocatorSamples(tee.tracker.texture),
        first_onboarding[0].get_scene_directory("quick"),
        0,
        TrainingConfig(steps=1, rate=1),
    )


def test_training_from_scratch_lowers_the_loss(locator_data):
    torch.manual_seed(0)
    curve = fit_model(
        Locator(), compute_locator_loss, locator_data, TrainingConfig(steps=36, rate=0.01), "test"
    )
    assert curve[-1]["step"] == 36 and curve[-1]["valid_loss"] < 0.8 * curve[0]["valid_loss"]


def test_training_ends_on_its_best_checkpoint(locator_data):
    model, weight_snapshots, scores = Locator(), [], iter(np.repeat([0.9, 5, 1, 3], len(locator_data.valid)))

    def get_scripted_loss(heat_maps, ground_truth):
        weight_snapshots.append(model.decoder.heads[0].weight.clone())
        return torch.tensor(float(next(scores)))

    fit_model(
        model,
        compute_locator_loss,
        locator_data,
        TrainingConfig(steps=3, rate=0.01),
        "test",
        get_scripted_loss,
    )
    is_restored = [
        torch.equal(model.decoder.heads[0].weight, weights)
        for weights in weight_snapshots[:: len(locator_data.valid)]
    ]
    assert is_restored == [False, False, True, False]


@pytest.mark.parametrize("scores", [[1, np.nan], [1, 0.5, 11], [1, 2, 3, 2]])
def test_a_diverging_run_stops(locator_data, scores):
    scripted = iter(np.repeat(scores, len(locator_data.valid)))
    with pytest.raises(LiveteeError, match=f"diverged by step {len(scores) - 1}"):
        fit_model(
            Locator(),
            compute_locator_loss,
            locator_data,
            TrainingConfig(steps=3, rate=0.01),
            "test",
            lambda *_: torch.tensor(float(next(scripted))),
        )


def test_a_loss_that_is_not_finite_stops_the_run_at_once(locator_data):
    with pytest.raises(LiveteeError, match=r"^test diverged by step 1;"):
        fit_model(
            Locator(),
            lambda *pair: compute_locator_loss(*pair) / 0,
            locator_data,
            TrainingConfig(steps=99, rate=0.01),
            "test",
        )


def test_a_time_limit_ends_the_cycle_early(locator_data):
    curve = fit_model(
        Locator(),
        compute_locator_loss,
        locator_data,
        TrainingConfig(steps=10**6, rate=1e-4, seconds=1e-3),
        "test",
    )
    assert [row["step"] for row in curve] == [0, 1]


def test_the_rate_finder_restores_the_model_and_writes_its_plot(locator_data, tmp_path):
    torch.manual_seed(0)
    model = Locator()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    rate = find_rate(
        model,
        compute_locator_loss,
        locator_data,
        TrainingConfig(steps=1, rate=1, batch=4),
        tmp_path / "rates.png",
    )
    assert 3e-4 < rate < 0.1 and read_rgb(tmp_path / "rates.png").std() > 10
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())


def test_onboarding_leaves_the_encoder_frozen(first_onboarding):
    finetuned = load_file(
        first_onboarding[0].get_model_directory("designs", "waves") / "export" / "finisher.safetensors"
    )
    general = load_file(BUNDLED_WEIGHTS_DIRECTORY / "finisher.safetensors")
    assert {name.split(".")[0] for name in finetuned if not torch.equal(finetuned[name], general[name])} == {
        "decoder"
    }
