"""Estimates uv, visibility and light from a crop with the tracker network."""

import cv2
import numpy as np

from livetee.geometry.crop import Crop, make_uv_grid
from livetee.geometry.surface import MAP_SIZE, Surface
from livetee.geometry.transforms import center_transform, invert_matrix, make_rotation, make_translation
from livetee.runtime.onnx_session import Network, to_chw

CROP_SIZE = 160
PHASE_PERIODS = 4  # across the print
JITTERS = (  # shift in u and v, angle, size
    (0, 0, 0, 1),
    (0.02, 0.01, 0.06, 0.88),
    (-0.02, 0.02, -0.06, 0.88),
    (0.01, -0.02, 0.03, 0.94),
    (-0.01, -0.01, -0.03, 0.82),
)

# The tracker's output channels.
OFFSET, SINE, COSINE, VISIBILITY, LIGHT = slice(0, 2), slice(2, 4), slice(4, 6), slice(6, 7), slice(7, 11)
CHANNELS = 11


def _select_channels(maps: np.ndarray, channels: slice) -> np.ndarray:
    """A contiguous copy. NumPy copies much faster when each cell's channels are viewed as one item."""
    selected = maps[..., channels]
    return selected.view(f"V{selected[0, 0].nbytes}").copy().view(maps.dtype)


def decode_offset(maps: np.ndarray) -> np.ndarray:
    """(MAP_SIZE, MAP_SIZE, 2) uv offset. The regression selects the period; the phase, the position in it."""
    coarse_offset, sine, cosine = (_select_channels(maps, channels) for channels in (OFFSET, SINE, COSINE))
    cycles = cv2.phase(cosine, sine) / (2 * np.pi) - (coarse_offset + make_uv_grid(MAP_SIZE)) * PHASE_PERIODS
    confidence = np.minimum(2.5 * cv2.magnitude(sine, cosine), 1)  # the vector's length encodes confidence
    return coarse_offset + confidence * (cycles - cycles.round()) / PHASE_PERIODS


def estimate_surface(tracker: Network, rgb: np.ndarray, crop: Crop) -> Surface:
    pixels = crop.extract_pixels(rgb, CROP_SIZE)
    (maps,) = tracker(to_chw(pixels))
    light, visibility = np.maximum(_select_channels(maps, LIGHT), 0), maps[..., VISIBILITY.start].copy()
    return Surface(crop, (rgb.shape[1], rgb.shape[0]), decode_offset(maps), visibility, light, pixels)


def estimate_with_augmentation(tracker: Network, rgb: np.ndarray, crop: Crop) -> Surface:
    """Combine one tracker pass for each of JITTERS: the median offset, and the mean visibility and light."""
    offsets, visibilities, lights, size = [], [], [], (MAP_SIZE, MAP_SIZE)
    for x, y, angle, zoom in JITTERS:
        jitter = center_transform(make_translation(x, y) @ make_rotation(angle, zoom, zoom))
        surface = estimate_surface(tracker, rgb, Crop(crop.matrix @ jitter))
        maps = surface.offset, surface.visibility, surface.light
        offset, visibility, light = surface.resample_maps(maps, crop.to_frame(MAP_SIZE), size)
        offsets.append(
            offset + cv2.transform(make_uv_grid(MAP_SIZE), invert_matrix(jitter)[:2]) - make_uv_grid(MAP_SIZE)
        )
        visibilities.append(visibility)
        lights.append(light)
    return Surface(
        crop, surface.frame_size, np.median(offsets, 0), np.mean(visibilities, 0), np.mean(lights, 0)
    )
