"""Any print, from its image alone."""

import cv2
import numpy as np
import pytest

import livetee
from livetee.geometry.crop import Crop
from livetee.media.image_io import write_photo
from livetee.prints.base_print import draw_base_print
from livetee.runtime.template import create_templates
from livetee.runtime.template_keypoints import detect_keypoint_crops, estimate_keypoint_offset
from livetee.synth.procedural_textures import generate_artwork

TRANSPARENT = np.zeros((8, 8, 4), np.uint8)
WHITE = np.full((64, 64, 3), 255, np.uint8)
NAVY, CREAM, ORANGE = (28, 36, 70), (228, 222, 205), (240, 130, 40)


def draw_lettering(lines=("RIVER", "club 47", "EAST"), color=ORANGE, size=(360, 300)):
    """RGBA artwork in one ink."""
    alpha = np.zeros((300, 360), np.uint8)
    for index, line in enumerate(lines):
        mask = np.zeros((120, 500), np.uint8)
        cv2.putText(mask, line, (10, 90), cv2.FONT_HERSHEY_DUPLEX, 2.4, 255, 6, cv2.LINE_AA)
        x, y, width, height = cv2.boundingRect(mask)
        glyphs = cv2.dilate(mask, np.ones((3, 3)))[y : y + height, x : x + width]
        alpha[15 + 95 * index :][:80, 15:-15] = cv2.resize(glyphs, (330, 80))
    return cv2.resize(np.dstack([np.full((*alpha.shape, 3), color, np.uint8), alpha]), size)


def flatten_artwork(artwork, cloth_color):
    alpha = artwork[..., 3:] / 255
    return (artwork[..., :3] * alpha + (1 - alpha) * cloth_color).astype(np.uint8)


def render_shirt(artwork, cloth_color, center=(320, 240), width=230, degrees=0, is_mirrored=False):
    """A 640x480 frame of shaded, wavy cloth, the same without the print, and the true uv."""
    xy = np.dstack(np.meshgrid(np.arange(640), np.arange(480))) - np.array(center)
    extent = np.array([-width if is_mirrored else width, width * len(artwork) / artwork.shape[1]])
    uv = xy @ cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2].T / extent + 0.5
    uv = (uv + 0.012 * np.sin(6 * uv[..., ::-1])).astype(np.float32)
    small = cv2.resize(artwork, np.abs(extent).astype(int), interpolation=cv2.INTER_AREA)
    ink = cv2.remap(small, (uv * small.shape[1::-1] - 0.5).astype(np.float32), None, cv2.INTER_LINEAR)
    light = 0.9 + 0.08 * np.sin(6 * uv[..., :1] + 2 * uv[..., 1:])
    noise = np.random.default_rng(0).normal(0, 1.5, (480, 640, 1))
    frame, plain = (
        (albedo * light + noise).clip(0, 255).astype(np.uint8)
        for albedo in (flatten_artwork(ink, cloth_color), np.array(cloth_color))
    )
    return frame, plain, uv


def compute_uv_error(surface, uv):
    return np.median(np.linalg.norm(surface.uv - uv, axis=-1)[np.abs(uv - 0.5).max(axis=-1) < 0.45])


@pytest.fixture(scope="module")
def navy_tee():
    return livetee.load(print=flatten_artwork(draw_lettering(), NAVY))


@pytest.mark.parametrize(
    "pose", [{}, {"degrees": 110}, {"is_mirrored": True}, {"width": 90, "center": (120, 370)}], ids=str
)
def test_a_print_is_found_in_any_pose(navy_tee, pose):
    frame, _, uv = render_shirt(draw_lettering(), NAVY, **pose)
    (surface,) = navy_tee.track(frame)
    assert compute_uv_error(surface, uv) < 0.008
    assert surface.mask[np.abs(uv - 0.5).max(axis=-1) < 0.45].mean() > 0.95


@pytest.mark.parametrize("cloth_color", [NAVY, CREAM])
def test_transparent_artwork_is_found_on_any_shirt(cloth_color, tmp_path):
    write_photo(tmp_path / "logo.png", draw_lettering())
    frame, _, uv = render_shirt(draw_lettering(), cloth_color)
    (surface,) = livetee.load(print=tmp_path / "logo.png").track(frame)
    assert compute_uv_error(surface, uv) < 0.008


def test_a_wide_print_is_found():
    artwork = cv2.resize(draw_lettering(("MOUNTAIN",))[:110], (480, 120))
    frame, _, uv = render_shirt(artwork, NAVY, width=360)
    (surface,) = livetee.load(print=flatten_artwork(artwork, NAVY)).track(frame)
    assert compute_uv_error(surface, uv) < 0.015


def test_two_shirts_are_both_found(navy_tee):
    left, right = (render_shirt(draw_lettering(), NAVY, (x, 240), 170)[0] for x in (160, 480))
    assert len(navy_tee.track(np.hstack([left[:, :320], right[:, 320:]]))) == 2


def test_a_symmetric_print_is_upright_and_unmirrored():
    quarter = draw_lettering(size=(160, 160))
    half = np.hstack([quarter, quarter[:, ::-1]])
    artwork = np.vstack([half, half[::-1]])
    frame, _, uv = render_shirt(artwork, NAVY, degrees=8)
    (surface,) = livetee.load(print=flatten_artwork(artwork, NAVY)).track(frame)
    assert compute_uv_error(surface, uv) < 0.01


def test_another_print_or_none_is_left_byte_for_byte(navy_tee):
    other, plain, _ = render_shirt(draw_lettering(("Kyoto", "BUS 908", "lamp")), NAVY)
    for frame in (other, plain):
        assert np.array_equal(navy_tee.apply(frame, WHITE), frame)


@pytest.mark.parametrize(("ink_color", "cloth_color"), [(ORANGE, NAVY), ((15, 15, 15), CREAM)])
def test_a_transparent_design_leaves_plain_cloth(ink_color, cloth_color):
    artwork = draw_lettering(color=ink_color)
    frame, plain, uv = render_shirt(artwork, cloth_color)
    erased = livetee.load(print=flatten_artwork(artwork, cloth_color)).apply(frame, TRANSPARENT)
    error = cv2.GaussianBlur(erased.astype(np.float32) - plain, (0, 0), 1.5)
    assert np.abs(error[np.abs(uv - 0.5).max(axis=-1) < 0.55]).mean() < 3
    assert np.abs(error).max() < 20
    is_distant = np.abs(uv - 0.5).max(axis=-1) > 0.68
    assert np.array_equal(erased[is_distant], frame[is_distant])


def test_white_ink_stays_white_over_colored_ink(navy_tee):
    frame, _, uv = render_shirt(draw_lettering(), NAVY)
    pixels = navy_tee.apply(frame, WHITE)[np.abs(uv - 0.5).max(axis=-1) < 0.38].astype(int)
    assert pixels.min(axis=1).mean() > 190
    assert np.ptp(pixels, axis=1).max() < 22


def test_a_design_is_moved_and_scaled_beyond_the_print():
    frame, _, uv = render_shirt(draw_lettering(size=(300, 300)), NAVY, width=130)
    tee = livetee.load(print=flatten_artwork(draw_lettering(size=(300, 300)), NAVY))
    is_white = tee.apply(frame, tee.design(WHITE, scale=2, offset=(0.4, 0))).min(axis=2) > 130
    expected = np.abs(uv - (0.9, 0.5)).max(axis=-1) < 1
    assert (is_white & expected).sum() / (is_white | expected).sum() > 0.88


def test_a_stream_follows_the_print_and_detects_its_loss(navy_tee):
    stream = navy_tee.stream(WHITE)
    for step in range(8):
        frame, plain, uv = render_shirt(draw_lettering(), NAVY, (260 + 12 * step, 240), degrees=3 * step)
        stream(frame)
        assert compute_uv_error(stream.surfaces[0], uv) < 0.01
    assert np.array_equal(stream(plain), plain)
    stream(frame), stream(frame), stream(frame)
    assert len(stream.surfaces) == 1


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (np.full((200, 200, 3), 90, np.uint8), r"texture on 0\.0% of its area"),
        (TRANSPARENT.repeat(9, 0).repeat(9, 1), "texture on"),
        (np.tile(np.uint8([0, 255]).repeat(10)[:, None, None], (10, 200, 3)), "one direction"),
        (draw_lettering(size=(12, 12)), "12x12 px"),
    ],
)
def test_an_untrackable_print_is_refused_with_the_reason(pixels, reason):
    with pytest.raises(livetee.LiveteeError, match=reason):
        livetee.load(print=pixels)


@pytest.mark.parametrize(("saturation", "is_gray"), [(0, True), (0.4, False)])
def test_only_gray_footage_turns_the_design_gray(saturation, is_gray):
    artwork = draw_lettering()
    artwork[:100, :, :3], artwork[200:, :, :3] = (60, 190, 230), (90, 210, 90)
    frame = render_shirt(artwork, (30, 30, 30))[0]
    gray = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    frame = cv2.addWeighted(frame, saturation, gray, 1 - saturation, 0)
    output = livetee.load(print=flatten_artwork(artwork, (30, 30, 30))).apply(
        frame, WHITE * np.uint8([1, 0, 0])
    )
    assert not np.array_equal(output, frame)
    assert (np.ptp(output[240, 320]) < 10) == is_gray


def test_keypoints_give_the_offset_of_a_slanted_print():
    image = generate_artwork(np.random.default_rng(5)) // 2 + draw_base_print(320) // 2
    frame, _, uv = render_shirt(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), NAVY, width=300, degrees=6)
    (template,) = create_templates(image, "the print")
    assert detect_keypoint_crops(frame, template)[0].center_point == pytest.approx((320, 240), abs=6)
    crop = Crop.from_box(170, 90, 300, 300)
    offset = estimate_keypoint_offset(frame, crop, template)
    surface = livetee.Surface(
        crop, (640, 480), offset, np.ones((80, 80), np.float32), np.ones((80, 80, 4), np.float32)
    )
    assert compute_uv_error(surface, uv) < 0.008
    assert estimate_keypoint_offset(np.full_like(frame, 90), crop, template) is None
