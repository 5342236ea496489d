from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from livetee.datasets.latent_cache import LatentCache, write_latents
from livetee.geometry.texture import Texture, make_checkerboard
from livetee.models.diffusion import Denoiser, apply_mask
from livetee.runtime.inpainting import make_inpainter_input
from livetee.workspace.training_config import TrainingConfig


def make_latent_samples(count):
    """Random tensors with the shapes and precision of the cache."""
    torch.manual_seed(0)
    clean, source = torch.randn(2, count, 8, 28, 28).half().float()
    return clean, source, torch.randint(256, (count, 4, 112, 112)).byte(), torch.randn(count, 384)


@pytest.mark.parametrize("hinted", [True, False])
def test_design_pixels_affect_the_denoiser_only_through_the_hint(hinted):
    (clean, source, masked_design, token), model = make_latent_samples(1), Denoiser(8, hinted)
    inverted_design = torch.cat([255 - masked_design[:, :3], masked_design[:, 3:]], dim=1)

    def run_denoiser(masked_design, token):
        return model((clean, clean, torch.tensor([500]), source, masked_design, token))

    assert torch.equal(run_denoiser(masked_design, token), run_denoiser(inverted_design, token)) != hinted
    assert not torch.equal(run_denoiser(masked_design, token), run_denoiser(masked_design, -token))


def test_the_mask_is_the_visible_cloth_in_the_box_near_the_designs_ink():
    photo, cloth = np.full((112, 112, 3), 20, np.uint8), np.ones((112, 112), np.float32)
    cloth[:, 80:] = 0
    pixels = make_inpainter_input(photo, cloth, Texture(make_checkerboard()), np.ones(3))
    assert cv2.boundingRect(pixels[-1]) == (16, 16, 64, 80)
    assert np.array_equal(apply_mask(torch.from_numpy(pixels[None]))[0, 0], np.where(pixels[-1], 127.5, 20))
    logo = Texture(np.pad(np.full((16, 16, 4), 255, np.uint8), ((32, 32), (32, 32), (0, 0))))
    assert cv2.boundingRect(make_inpainter_input(photo, cloth, logo, np.ones(3))[-1]) == (43, 43, 26, 26)


def test_cached_samples_round_trip_and_repeat_after_a_restart(tmp_path):
    stored, config = make_latent_samples(6), TrainingConfig(steps=5, rate=1, batch=2)
    for split in ("train", "valid"):
        write_latents(tmp_path / f"{split}.npy", zip(*(part.split(4) for part in stored), strict=True), 6)
    batches = LatentCache(tmp_path, 0, config).create_train_batches(config)
    inputs, clean = next(islice(batches, 3, None))
    (index,) = (stored[0] == clean[0]).flatten(1).all(dim=1).nonzero()[0]
    assert torch.equal(inputs[4][0].byte(), stored[2][index])
    batches.start = 3
    assert all(map(torch.equal, next(iter(batches))[0], inputs, strict=True))
