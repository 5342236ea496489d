"""Converts HDR and wide-gamut signals to sRGB. Photos and video share one 3D lookup table."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from livetee.media.color import to_linear, to_srgb

# Codes from ITU-T H.273.
PQ, HLG = 16, 18
PEAK_NITS = {PQ: 10000, HLG: 1000}  # by transfer function
TO_BT709 = {  # linear RGB matrices, by color primaries
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
KNEE = 0.4  # fraction of reference white below which luminance is unchanged
LUT_SIZE = 49


def _decode_nits(signal: np.ndarray, transfer: int) -> np.ndarray:
    """The EOTFs of ITU-R BT.2100, for (n, 3) signals from 0 to 1."""
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        return 10000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593018)
    scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.5599107) / 0.1788328) + 0.2846689) / 12)
    return 1000 * scene * (scene @ [0.2627, 0.678, 0.0593])[:, None] ** 0.2


def convert_signal(signal: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Converts (n, 3) RGB from 0 to 1 to sRGB. A Moebius curve compresses HDR values above `KNEE`."""
    is_hdr = transfer in PEAK_NITS
    linear = _decode_nits(signal, transfer) / REFERENCE_WHITE_NITS if is_hdr else to_linear(signal)
    linear = np.maximum(linear @ np.transpose(TO_BT709.get(primaries, np.eye(3))), 0)
    if is_hdr:
        max_channel = np.maximum(linear.max(axis=1, keepdims=True), KNEE)  # one gain per pixel preserves hue
        curvature = 1 / (1 - KNEE) - 1 / (PEAK_NITS[transfer] / REFERENCE_WHITE_NITS - KNEE)
        linear *= (KNEE + (max_channel - KNEE) / (1 + curvature * (max_channel - KNEE))) / max_channel
    return to_srgb(np.minimum(linear, 1))


@contextmanager
def prepare_lut_filter(transfer: int, primaries: int) -> Iterator[tuple[str, str]]:
    """Yields FFmpeg's `lut3d` filter for `convert_signal`. Add it to a graph within the block."""
    grid = np.indices((LUT_SIZE,) * 3).reshape(3, -1)[::-1].T / (LUT_SIZE - 1)
    table = convert_signal(grid, transfer, primaries)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.cube")
        path.write_text(f"LUT_3D_SIZE {LUT_SIZE}\n" + "%.5f %.5f %.5f\n" * len(table) % tuple(table.flat))
        yield "lut3d", "file='{}'".format(path.as_posix().replace("'", r"'\''"))


def convert_image(pixels: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """(H, W, 3 or 4) uint16 to sRGB of the same shape and type."""
    import av

    from livetee.media.filter_graph import FilterChain

    frame = av.VideoFrame.from_ndarray(pixels, "rgb48le" if pixels.shape[2] == 3 else "rgba64le")
    with prepare_lut_filter(transfer, primaries) as lut_filter:
        (converted,) = FilterChain(frame, [lut_filter]).process_frame(frame)
    return np.ascontiguousarray(converted.to_ndarray())
