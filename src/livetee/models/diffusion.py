"""Diffuse to Choose, small enough for a CPU: latent inpainting, guided by a token and a pixel hint."""

import timm
import torch
from diffusers import AutoencoderTiny, DDIMScheduler, UNet2DModel
from torch import Tensor, nn
from torch.nn import functional as F

from livetee.geometry.crop import MARGIN, SPAN
from livetee.models.blocks import standardize_image, to_channels_last
from livetee.models.latent_space import LATENT_CHANNELS, NOISE_STEPS, STRIDE
from livetee.models.pretrained import DINO, fetch_backbone_weights
from livetee.runtime import inpainting

SAMPLING_STEPS = 4
TOKEN_WIDTH = 384  # DINOv2-small's width


def apply_mask(pixels: Tensor) -> Tensor:
    """The photo channels, from 0 to 255, with mid-gray inside the mask."""
    return (pixels[:, inpainting.PHOTO] - 127.5) * (1 - pixels[:, inpainting.MASK] / 255) + 127.5


class Autoencoder(nn.Module):
    """Maps 0-255 images to latents of unit variance and back. Pixel unshuffling keeps it cheap."""

    def __init__(self) -> None:
        super().__init__()
        cell_channels, widths = 3 * STRIDE**2, (48,)
        self.tiny = AutoencoderTiny(
            cell_channels,
            cell_channels,
            widths,
            widths,
            latent_channels=LATENT_CHANNELS,
            num_encoder_blocks=(2,),
            num_decoder_blocks=(2,),
        )
        self.unit = nn.BatchNorm2d(LATENT_CHANNELS, affine=False, momentum=0.03)

    def encode(self, image: Tensor) -> Tensor:
        cells = F.pixel_unshuffle(image / 32 - 5, STRIDE)  # centered once the encoder has added its 1
        return self.unit(self.tiny.encoder(to_channels_last(cells)))

    def decode(self, latents: Tensor) -> Tensor:
        return F.pixel_shuffle(self.tiny.decoder(latents / 2), STRIDE).float() * 32 + 160

    def forward(self, image: Tensor) -> Tensor:
        latents = self.encode(image)
        return self.decode(latents + 0.03 * self.training * torch.randn_like(latents))


class Reference(nn.Module):
    """A frozen DINOv2's class token for the design in an inpainter's input."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.margin, self.side = round(size * MARGIN / SPAN), size * 3 // 4
        self.dino = timm.create_model(DINO, img_size=self.side, **fetch_backbone_weights(DINO))
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        design = pixels[:, inpainting.DESIGN, self.margin : -self.margin, self.margin : -self.margin] / 255
        return self.dino(standardize_image(F.interpolate(design, (self.side, self.side), mode="bilinear")))


def _create_unet(channels: int, width: int) -> UNet2DModel:
    return UNet2DModel(
        in_channels=channels,
        out_channels=LATENT_CHANNELS,
        down_block_types=("DownBlock2D",) * 3,
        up_block_types=("UpBlock2D",) * 3,
        block_out_channels=(width, 2 * width, 3 * width),
        layers_per_block=1,
        attention_head_dim=width,
        norm_num_groups=4,
        resnet_time_scale_shift="scale_shift",
    )


def _run_down_blocks(unet: UNet2DModel | Hint, x: Tensor, embedding: Tensor) -> list[Tensor]:
    """The features at each of a U-Net's skip connections."""
    skips = [unet.conv_in(to_channels_last(x))]
    for block in unet.down_blocks:
        skips += block(skips[-1], embedding)[1]
    return skips


class Hint(nn.Module):
    """Maps the masked design to a FiLM scale and shift for each skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.adapter = nn.Sequential(
            nn.Conv2d(4, width, STRIDE, STRIDE), nn.SiLU(), nn.Conv2d(width, LATENT_CHANNELS, 3, padding=1)
        )
        unet = _create_unet(LATENT_CHANNELS, width)
        self.conv_in, self.down_blocks = unet.conv_in, unet.down_blocks
        self.films = nn.ModuleList(nn.Conv2d(n * width, 2 * n * width, 1) for n in (1, 1, 1, 2, 2, 3))

    def forward(self, masked_design: Tensor, source: Tensor, token: Tensor) -> list[Tensor]:
        design, mask = (masked_design / 255).split([3, 1], dim=1)
        hint = self.adapter(to_channels_last(torch.cat([(design * 6 - 3) * mask, mask], dim=1)))
        features = _run_down_blocks(self, hint + source, token)
        return [film(level) for film, level in zip(self.films, features, strict=True)]


class Denoiser(nn.Module):
    """Predicts the clean latents. Without its hint it is Paint by Example."""

    def __init__(self, width: int, hinted: bool) -> None:
        super().__init__()
        self.unet = _create_unet(2 * LATENT_CHANNELS + 1, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(TOKEN_WIDTH),
            nn.Linear(TOKEN_WIDTH, 8 * width),
            nn.SiLU(),
            nn.Linear(8 * width, 4 * width),
        )
        self.hint = Hint(width) if hinted else None
        self.scheduler = DDIMScheduler(
            NOISE_STEPS,
            beta_schedule="squaredcos_cap_v2",
            prediction_type="sample",
            timestep_spacing="trailing",
            clip_sample=False,
        )

    def compute_conditioning(
        self, source: Tensor, masked_design: Tensor, token: Tensor
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The inputs that all timesteps share. `source` is the encoded masked photo."""
        token, mask = self.mlp(token), F.avg_pool2d(masked_design[:, 3:] / 255, STRIDE)
        return (
            torch.cat([source, mask], dim=1),
            token,
            self.hint(masked_design, source, token) if self.hint else [],
        )

    def predict_clean_latents(
        self, noisy: Tensor, step: Tensor, spatial_conditioning: Tensor, token: Tensor, films: list[Tensor]
    ) -> Tensor:
        unet = self.unet
        embedding = unet.time_embedding(unet.time_proj(step)) + token
        skips = _run_down_blocks(unet, torch.cat([noisy, spatial_conditioning], dim=1), embedding)
        x = unet.mid_block(skips[-1], embedding)
        for level, film in enumerate(films):
            scale, shift = film.chunk(2, dim=1)
            skips[level] = torch.addcmul(shift, skips[level], 1 + scale)
        for block in unet.up_blocks:
            x, skips = block(x, skips[-2:], embedding), skips[:-2]
        return unet.conv_out(unet.conv_act(unet.conv_norm_out(x))).float()

    def forward(self, batch: tuple[Tensor, ...]) -> Tensor:
        """One training step on a batch from `LatentCache`."""
        clean, noise, step, *conditions = batch
        return self.predict_clean_latents(
            self.scheduler.add_noise(clean, noise, step), step, *self.compute_conditioning(*conditions)
        )


class Inpainter(nn.Module):
    """The whole model with its sampling, from fixed noise, so that it exports as one graph."""

    def __init__(self, autoencoder: Autoencoder, denoiser: Denoiser, size: int) -> None:
        super().__init__()
        self.autoencoder, self.denoiser, self.reference = autoencoder, denoiser, Reference(size)
        self.input_shape = (inpainting.CHANNELS, size, size)
        shape = (1, LATENT_CHANNELS, size // STRIDE, size // STRIDE)
        self.noise = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        denoiser.scheduler.set_timesteps(SAMPLING_STEPS)
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, size, size, 3) from 0 to 255."""
        denoiser, latents, pixels = self.denoiser, self.noise, pixels.float()
        source, masked_design = (
            self.autoencoder.encode(apply_mask(pixels)),
            pixels[:, inpainting.DESIGN.start :],
        )
        conditioning = denoiser.compute_conditioning(source, masked_design, self.reference(pixels))
        for step in denoiser.scheduler.timesteps.tolist():
            clean = denoiser.predict_clean_latents(latents, torch.tensor([step]), *conditioning)
            latents = denoiser.scheduler.step(clean, step, latents).prev_sample
        return self.autoencoder.decode(latents).permute(0, 2, 3, 1)
