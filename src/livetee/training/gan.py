"""Adversarial training with a patch discriminator."""

import torch
from fastai.callback.core import Callback
from torch import Tensor, nn

from livetee.models.discriminator import Critic
from livetee.training.losses import PHOTO, TRUTH, ImageLoss, Output, compute_hinge_loss


class DiscriminatorWrapper(nn.Module):
    """The critic with a frozen generator, so that the standard loop can train it.

    A `conditional` critic also receives the photo.
    """

    def __init__(self, generator: nn.Module, base_loss: ImageLoss, conditional: bool) -> None:
        super().__init__()
        self.generate, self.compose_image, self.conditional = (
            generator.forward,
            base_loss.compose_image,
            conditional,
        )
        self.critic = Critic(6 if conditional else 3)

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Output:
        return self.generate(pixels)

    def compute_scores(self, image: Tensor, target: Tensor) -> Tensor:
        return self.critic(torch.cat([image, target[:, PHOTO]], dim=1) if self.conditional else image)

    def compute_loss(self, output: Output, target: Tensor, *other_targets: Tensor) -> Tensor:
        generated = self.compose_image(output, target, *other_targets).detach()
        return compute_hinge_loss(
            self.compute_scores(target[:, TRUTH].float(), target), self.compute_scores(generated, target)
        )


class AdversarialLoss(ImageLoss):
    """`base_loss` minus `weight` times the critic's mean score."""

    def __init__(self, base_loss: ImageLoss, discriminator: DiscriminatorWrapper, weight: float) -> None:
        super().__init__(base_loss.compose_image)
        self.base_loss, self.discriminator, self.weight = base_loss, discriminator.train(), weight

    def forward(self, output: Output, *targets: Tensor) -> Tensor:
        scores = self.discriminator.compute_scores(self.compose_image(output, *targets), targets[0])
        return self.base_loss(output, *targets) - self.weight * scores.mean()


class DiscriminatorStepCallback(Callback):
    def __init__(self, discriminator: DiscriminatorWrapper, learning_rate: float) -> None:
        self.discriminator = discriminator
        self.optimizer = torch.optim.Adam(discriminator.parameters(), learning_rate, betas=(0.0, 0.99))
        self.stateful = [discriminator, self.optimizer]

    def after_batch(self) -> None:
        self.optimizer.zero_grad()
        self.discriminator.compute_loss(self.pred, *self.yb).backward()
        self.optimizer.step()
