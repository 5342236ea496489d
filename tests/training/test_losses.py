import numpy as np
import torch

from livetee.geometry.transforms import make_translation
from livetee.models.weights import load_weights
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY
from livetee.runtime import finisher
from livetee.runtime.compositing import Canvas
from livetee.synth.procedural_textures import generate_artwork
from livetee.training.losses import compose_finisher_output


def test_training_and_inference_composite_the_same_image(tee, make_test_frame):
    frame, design = make_test_frame(degrees=20)[0], tee.design(generate_artwork(np.random.default_rng(3)))
    (surface,) = tee.find_surfaces(frame)
    served = tee.draw_design(frame, design, [surface])[surface.window]
    photo, (rows, columns) = frame[surface.window], surface.window
    canvas = Canvas.from_surface(surface, make_translation(columns.start, rows.start), photo.shape[1::-1])
    pixels = finisher.make_finisher_input(
        photo, canvas.render_texture(tee.tracker.texture), canvas.render_texture(design.texture), canvas.mask
    )
    pixels = torch.from_numpy(pixels[None, :, :288, :288])
    with torch.no_grad():
        finisher_output = load_weights(BUNDLED_WEIGHTS_DIRECTORY / "finisher.safetensors")(pixels)
    target = torch.cat([pixels[:, :4], pixels[:, :6]], dim=1)
    trained = (
        compose_finisher_output(finisher_output, target, torch.eye(3)[None, :2])[0][0]
        .permute(1, 2, 0)
        .numpy()
    )
    assert np.abs(trained - served[:288, :288])[:220, :220].mean() < 0.6
