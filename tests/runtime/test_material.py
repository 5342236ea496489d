from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import livetee
from livetee.datasets.material_samples import _View
from livetee.geometry.crop import make_uv_grid
from livetee.geometry.texture import Texture
from livetee.media.image_io import read_rgb, write_photo
from livetee.models.material import MaterialGenerator, compute_texture_terms
from livetee.models.onnx_export import export_network
from livetee.prints.base_print import draw_base_print
from livetee.runtime.material import (
    FORMAT,
    LAYERS_FILE,
    NETWORK_FILE,
    MaterialImage,
    create_texture,
    write_baseline,
)
from livetee.runtime.material_features import compute_material_features
from livetee.synth.material_pairs import MaterialPair
from livetee.training.material_loss import compose_material

SIDE = 128
DISC = cv2.circle(np.zeros((SIDE, SIDE, 4), np.uint8), (64, 64), 50, (150, 110, 40, 255), -1)


def make_surface_maps():
    """The uv and the uint8 light of wavy cloth."""
    uv = make_uv_grid(SIDE)
    shade = 150 + 30 * np.sin(9 * uv[..., 0] + 5 * uv[..., 1])
    light = np.dstack([shade] * 3 + [0 * shade]).astype(np.uint8)
    return uv + np.float32(0.02) * np.sin(7 * uv[..., ::-1]), light


@pytest.fixture(scope="module")
def generator():
    """Its highlight layer shows where the cloth is brighter than its mean."""
    torch.manual_seed(0)
    relief = cv2.resize(np.random.default_rng(0).integers(60, 140, (8, 8, 3), np.uint8), (SIDE, SIDE))
    model = MaterialGenerator(compute_texture_terms(DISC, relief))
    with torch.no_grad():
        model.texture.diffuse.normal_(0, 0.1)
        for convolution, index in zip(list(model.network)[::2], [(0, 1), (0, 0), (1, 0)], strict=True):
            convolution.weight[index] += 3
    return model.eval()


def write_version(directory, generator):
    directory.mkdir(parents=True, exist_ok=True)
    export_network(generator.network, directory / NETWORK_FILE)
    np.savez(directory / LAYERS_FILE, format=FORMAT, layers=generator.export_layers())
    write_baseline(directory, "foil", "baked", DISC)
    write_photo(directory / "design.png", DISC)


@given(quarter_turns=st.integers(0, 3), is_mirrored=st.booleans(), exposure=st.floats(0.2, 3))
def test_features_do_not_depend_on_orientation_or_exposure(quarter_turns, is_mirrored, exposure):
    def orient_map(values):
        return np.ascontiguousarray(np.rot90(values[:, ::-1] if is_mirrored else values, quarter_turns))

    def compute_features(uv, shade):
        visible, extent = np.ones(uv.shape[:2], np.float32), np.full(2, SIDE / 1.4)
        return compute_material_features(uv, shade, visible, np.eye(3), extent).transpose(1, 2, 0).astype(int)

    uv, light = make_surface_maps()
    expected = orient_map(compute_features(uv, light.astype(np.float32)))
    assert (
        np.abs(compute_features(orient_map(uv), orient_map(light) * np.float32(exposure)) - expected).max()
        <= 1
    )


def test_training_and_serving_draw_the_same_image(generator, tmp_path):
    write_version(tmp_path, generator)
    (uv, light), plain = make_surface_maps(), np.full((SIDE, SIDE, 3), 90, np.uint8)
    visible, extent = np.full((SIDE, SIDE), 255, np.uint8), np.full(2, SIDE / 1.4)
    pair = MaterialPair(uv, visible, light, plain, plain, extent, np.array(""))
    served, flat = (
        pair.layers.composite_design(texture, np.eye(3))[0]
        for texture in (create_texture(MaterialImage.from_directory(tmp_path)), Texture(DISC))
    )
    view = _View.from_pair(pair, Texture(DISC))
    patch = replace(view, features=view.features[:1]).sample_patch(SIDE, np.random.default_rng(0), False)
    features, *targets = (torch.from_numpy(array)[None] for array in patch)
    trained = compose_material(generator(features), *targets)[0].detach().permute(1, 2, 0).numpy()
    assert np.abs(served - trained).mean() < 0.15 * np.abs(flat - trained).mean()


def test_one_champion_serves_every_print_mockup_and_stream(
    generator, empty, make_test_frame, shirt_photos, run
):
    write_version(empty.get_champion_directory("designs", "gold"), generator)
    frame, uv, _ = make_test_frame()
    wave, is_ink = np.sin(9 * uv[..., 0] + 5 * uv[..., 1]), np.hypot(*(uv - 0.5).transpose(2, 0, 1)) < 0.3
    frame = (frame * (0.8 + 0.15 * wave[..., None])).astype(np.uint8)
    for tee in (livetee.load(workspace=empty.root), livetee.load(draw_base_print(512), empty.root)):
        flat, stream = tee.apply(frame, DISC)[..., 0] + 1.0, tee.stream("gold")
        for image in (tee.apply(frame, "gold"), stream(frame)):
            assert np.corrcoef((image[..., 0] / flat)[is_ink], wave[is_ink])[0, 1] > 0.6
        noisy_frames = (frame + np.random.default_rng(0).normal(0, 2, (8, *frame.shape))).clip(0, 255)
        outputs = np.stack([stream(noisy_frame.astype(np.uint8))[is_ink] for noisy_frame in noisy_frames])
        assert np.percentile(np.abs(np.diff(outputs[2:].astype(int), axis=0)), 99) <= 2

    photo = read_rgb(shirt_photos / "dark.jpg")
    mockup = tee.mockup(photo, "gold")
    assert np.abs(mockup.astype(int) - tee.mockup(photo, DISC)).max() > 15
    assert np.array_equal(mockup, tee.mockup(photo, tee.design("gold")))
    run("mockup", shirt_photos / "dark.jpg", "--design", "gold", "-o", "out.png", cwd=empty.root)
    assert np.array_equal(read_rgb(empty.root / "out.png"), mockup)
    assert tee.design("gold", trim=True).texture.upper_layers[0].pixels.shape[0] < SIDE
