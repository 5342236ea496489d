import cv2
import numpy as np
import pytest
import torch

from livetee.datasets.asset_bank import SCENE_SIZE, load_artwork_bank, load_scene_bank
from livetee.datasets.footage_samples import LabeledFrame, create_footage_bank, make_footage_batch
from livetee.datasets.print_artwork import PrintArtwork
from livetee.errors import LiveteeError
from livetee.geometry.crop import Crop
from livetee.geometry.surface import MAP_SIZE, Surface
from livetee.media.image_io import write_photo
from livetee.models.tensor_ops import convert_to_gray, normalize_contrast, render_template, sample_image
from livetee.prints.base_print import draw_base_print
from livetee.runtime.template import create_templates
from livetee.synth.scenes import list_scene_files

CPU = torch.device("cpu")


def compute_correlations(batch, shift=0.0):
    """For each sample: of the photo's local contrast with that of the template drawn through uv."""
    drawn = render_template(batch.template, batch.uv + shift)
    observed, expected = (
        (normalize_contrast(convert_to_gray(rgb)) * batch.visible * drawn[:, 3:]).flatten(1)
        for rgb in (batch.photo, drawn)
    )
    return torch.cosine_similarity(observed, expected)


def test_the_template_drawn_through_uv_matches_the_photo(template_synthesizer):
    torch.manual_seed(0)
    batch = template_synthesizer.make_batch(32, 160)
    is_match, correlations = batch.is_match.flatten().bool(), compute_correlations(batch)
    assert correlations[is_match].median() > 0.7 and correlations[~is_match].median() < 0.3
    assert compute_correlations(batch, shift=0.03)[is_match].median() < 0.4
    for index in range(8):
        varied = batch.apply_symmetry(index)
        assert torch.equal(varied.photo, batch.photo) == (index == 0)
        torch.testing.assert_close(compute_correlations(varied), correlations, rtol=0, atol=0.01)
        uv_in_view = sample_image(varied.view_uv, varied.view_xy)
        assert (uv_in_view - varied.uv).abs()[..., 60:100, 60:100].median() < 1e-4


def test_the_labels_of_footage_follow_its_warp(make_test_frame):
    frame, maps = make_test_frame(wave=0)[0], np.ones((MAP_SIZE, MAP_SIZE, 6), np.float32)
    crop = Crop.from_box(190.5, 110.5, 260, 260)
    surface = Surface(crop, (640, 480), 0 * maps[..., :2], maps[..., 0], maps[..., 2:], appearance=maps)
    bank = create_footage_bank(
        [LabeledFrame(frame, surface, *create_templates(draw_base_print(256), "base"))], CPU
    )
    torch.manual_seed(0)
    batch = make_footage_batch(bank, 8, 160)
    assert compute_correlations(batch).min() > 0.7 and batch.uv.std(0).mean() > 0.02


def test_the_scene_bank_holds_at_most_the_given_count(first_onboarding):
    files = list_scene_files(first_onboarding[0].get_scene_directory("quick"), "train")
    assert len(files) > 3 and load_scene_bank(files, 3, CPU).layers.shape == (3, 10, SCENE_SIZE, SCENE_SIZE)


def test_artwork_is_read_where_present_and_a_bad_file_is_named(tmp_path):
    write_photo(tmp_path / "clipart" / "dot.png", np.full((40, 600, 4), 255, np.uint8))
    (tmp_path / "clipart" / ".DS_Store").touch()
    bank = load_artwork_bank(tmp_path, 6, CPU)
    assert bank.clipart.unique().tolist() == [255] and len(bank.photos) == 2 and bank.lettering.max() == 255
    (tmp_path / "fonts").mkdir()
    (tmp_path / "fonts" / "LICENSE").write_text("text")
    with pytest.raises(LiveteeError, match=r"cannot read .*LICENSE"):
        load_artwork_bank(tmp_path, 6, CPU)


def test_a_plain_border_is_cloth_and_a_full_image_is_a_panel():
    logo = cv2.circle(np.full((128, 128, 4), (0, 0, 204, 255), np.uint8), (64, 64), 40, (255,) * 4, 8)
    artwork = PrintArtwork.from_pixels(logo)
    assert np.allclose(artwork.cloth_color, [0, 0, 0.8])
    assert artwork.texture.pixels[..., 3].mean() == pytest.approx(logo[..., 0].mean(), abs=1)
    assert not PrintArtwork.from_pixels(draw_base_print(256)).texture.is_transparent
