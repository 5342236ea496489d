from itertools import count

import pytest
import torch

from livetee.datasets.generator_samples import FinisherSamples, UnetSamples
from livetee.datasets.loader import DataModule
from livetee.errors import LiveteeError
from livetee.geometry.texture import Texture, make_checkerboard
from livetee.media.image_io import read_rgb
from livetee.models.onnx_export import export_network
from livetee.models.weights import create_generator
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY
from livetee.runtime.onnx_session import Network
from livetee.training import checkpoints
from livetee.training.gan import DiscriminatorStepCallback, DiscriminatorWrapper
from livetee.training.history import TrainingHistory
from livetee.training.losses import FinisherLoss, ImageLoss, UnetLoss, to_nchw
from livetee.training.recipes import RECIPES, TrainingSetup
from livetee.utils.determinism import CHECKPOINTS_VARIABLE
from livetee.workspace.training_config import TrainingConfig

TINY_CONFIG = TrainingConfig(steps=2, rate=1e-4, batch=2, checks=1)


# The flows' tests run the finisher with the other two recipes.
@pytest.mark.parametrize(
    ("backbone", "recipe"), [("", "pix2pix"), ("test_resnet", "nogan"), ("test_resnet", "pix2pix")]
)
def test_a_recipe_trains_at_each_size_in_turn(first_onboarding, tee, tmp_path, backbone, recipe):
    torch.manual_seed(0)
    model, images, history = (
        create_generator(backbone, 96),
        (tee.tracker.texture, Texture(make_checkerboard())),
        TrainingHistory(tmp_path),
    )
    sample_generators = [
        UnetSamples(*images, size)
        if backbone
        else FinisherSamples(images[0], BUNDLED_WEIGHTS_DIRECTORY / "tracker.onnx", images[1], size)
        for size in (64, 96)
    ]
    data = [
        DataModule(sample_generator, first_onboarding[0].get_scene_directory("quick"), 0, TINY_CONFIG)
        for sample_generator in sample_generators
    ]
    before = [parameter.clone() for parameter in model.parameters()]
    RECIPES[recipe](
        TrainingSetup(
            model,
            UnetLoss() if backbone else FinisherLoss(),
            data,
            TINY_CONFIG,
            TINY_CONFIG,
            TINY_CONFIG,
            False,
            history,
        )
    )

    assert not all(map(torch.equal, before, model.parameters(), strict=True))
    assert list(history.phase_curves) == ["generator", *["critic", "adversarial"] * (recipe == "nogan")]
    heights = {
        record_step: len(read_rgb(path))
        for phase, record_step, path in history.list_previews()
        if phase == "generator"
    }
    assert heights == {0: 3 * 64, 1: 3 * 64, 2: 3 * 96}


def test_an_interrupted_recipe_ends_with_the_same_weights(first_onboarding, tee, tmp_path, monkeypatch):
    config, steps = TrainingConfig(steps=4, rate=0.001, batch=2, checks=2), []

    def run_recipe(directory, stop_at=None):
        def record_step(self):
            steps.append(directory)
            if steps.count(directory) == stop_at:
                raise KeyboardInterrupt

        monkeypatch.setattr(checkpoints, "_PHASE_COUNTER", count())  # as in a new process
        monkeypatch.setattr(DiscriminatorStepCallback, "before_batch", record_step, raising=False)
        monkeypatch.setenv(CHECKPOINTS_VARIABLE, str(tmp_path / directory))
        torch.manual_seed(0)
        model, sample_generator = (
            create_generator("", 0),
            FinisherSamples(
                tee.tracker.texture,
                BUNDLED_WEIGHTS_DIRECTORY / "tracker.onnx",
                Texture(make_checkerboard()),
                48,
            ),
        )
        data, loss = (
            [DataModule(sample_generator, first_onboarding[0].get_scene_directory("quick"), 0, config)],
            FinisherLoss(),
        )
        RECIPES["nogan"](
            TrainingSetup(
                model,
                loss,
                data,
                config,
                config,
                config,
                False,
                TrainingHistory(tmp_path / str(len(steps))),
            )
        )
        return torch.load(tmp_path / directory / "phase-2.pt")[0][0].values()

    uninterrupted = run_recipe("uninterrupted")
    with pytest.raises(KeyboardInterrupt):
        run_recipe("interrupted", stop_at=4)
    assert (
        all(map(torch.equal, uninterrupted, run_recipe("interrupted"), strict=True))
        and steps.count("interrupted") == 4 + 2
    )


@pytest.mark.parametrize("conditional", [False, True])
def test_only_a_conditional_critic_depends_on_the_photo(conditional):
    discriminator = DiscriminatorWrapper(torch.nn.Identity(), ImageLoss(to_nchw), conditional).eval()
    image, targets = (
        255 * torch.rand(1, 3, 32, 32),
        torch.randint(256, (2, 1, 7, 32, 32), dtype=torch.uint8),
    )
    assert torch.equal(*(discriminator.compute_scores(image, target) for target in targets)) != conditional


@pytest.mark.parametrize(
    "backbone", ["resnet18", "resnet34", "efficientnet_b0"]
)  # the flows' tests have MobileNetV3
def test_a_unet_on_this_backbone_exports(backbone, tmp_path):
    model = create_generator(backbone, 64).eval()
    torch.nn.init.normal_(model.body[-2][0].weight, std=0.01)
    assert export_network(model, tmp_path / "unet.onnx") < 1e-4
    assert Network(tmp_path / "unet.onnx").input_shape == [3, 64, 64]


def test_a_backbone_without_a_feature_pyramid_is_rejected():
    with pytest.raises(LiveteeError, match="cannot be a U-Net's encoder"):
        create_generator("test_vit", 64)
