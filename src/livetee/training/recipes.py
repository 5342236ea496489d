"""Training recipes for a generator: a finisher, a U-Net or a material's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastai.callback.core import Callback
from torch import nn

from livetee.training.gan import AdversarialLoss, DiscriminatorStepCallback, DiscriminatorWrapper
from livetee.training.history import TrainingHistory
from livetee.training.losses import ImageLoss
from livetee.training.lr_finder import find_rate
from livetee.training.trainer import TrainingData, fit_model
from livetee.workspace.training_config import TrainingConfig

NOGAN_WEIGHT = 0.05
PIX2PIX_WEIGHT = 1 / 200  # the paper's 1 to 100, for images that span 1 and not 2


@dataclass
class TrainingSetup:
    generator: nn.Module
    loss: ImageLoss  # the perceptual one
    data: Sequence[TrainingData]  # at each size in turn, for progressive resizing
    schedule: TrainingConfig
    critic: TrainingConfig
    adversarial: TrainingConfig
    find_rate: bool
    history: TrainingHistory

    def train_generator(
        self, loss: ImageLoss, base_loss: ImageLoss, callbacks: Sequence[Callback] = ()
    ) -> None:
        """The main phase. `base_loss` selects the learning rate and the best checkpoint."""
        config = self.schedule.split(len(self.data))
        if self.find_rate:
            config.rate = find_rate(self.generator, base_loss, self.data[0], config, self.history.rates_plot)
        for index, data in enumerate(self.data, 1):
            label = "training" + f" at size {index} of {len(self.data)}" * (len(self.data) > 1)
            fit_model(
                self.generator,
                loss,
                data,
                config,
                label,
                base_loss,
                callbacks,
                on_row=self.history.open_phase("generator"),
            )


def train_perceptual(setup: TrainingSetup) -> None:
    setup.train_generator(setup.loss, setup.loss)


def train_nogan(setup: TrainingSetup) -> None:
    """Adversarial training degrades after a few steps, so the perceptual loss selects the checkpoint."""
    train_perceptual(setup)
    discriminator, data = DiscriminatorWrapper(setup.generator, setup.loss, conditional=False), setup.data[-1]
    fit_model(
        discriminator,
        discriminator.compute_loss,
        data,
        setup.critic,
        "training the critic",
        on_row=setup.history.open_phase("critic"),
    )
    loss, discriminator_step = (
        AdversarialLoss(setup.loss, discriminator, NOGAN_WEIGHT),
        DiscriminatorStepCallback(discriminator, setup.adversarial.rate),
    )
    fit_model(
        setup.generator,
        loss,
        data,
        setup.adversarial,
        "the adversarial phase",
        setup.loss,
        [discriminator_step],
        setup.history.open_phase("adversarial"),
    )


def train_pix2pix(setup: TrainingSetup) -> None:
    """L1 and a conditional critic, which learns along with the generator from the first step."""
    pixel_loss = ImageLoss(setup.loss.compose_image)
    discriminator = DiscriminatorWrapper(setup.generator, pixel_loss, conditional=True)
    discriminator_step = DiscriminatorStepCallback(discriminator, setup.adversarial.rate)
    setup.train_generator(
        AdversarialLoss(pixel_loss, discriminator, PIX2PIX_WEIGHT), pixel_loss, [discriminator_step]
    )


RECIPES: dict[str, Callable[[TrainingSetup], None]] = {
    "perceptual": train_perceptual,
    "nogan": train_nogan,
    "pix2pix": train_pix2pix,
}
