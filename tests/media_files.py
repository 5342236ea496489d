"""Generates clips and color profiles."""

import struct
from fractions import Fraction

import av
import numpy as np
from PIL import ImageCms

from livetee.media.color import to_linear

BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])


def make_display_p3_profile():
    """The sRGB ICC profile, with its primaries replaced by those of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = (0.5151, 0.2412, -0.0011), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)
    for tag, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * value) for value in xyz))
    return bytes(profile)


def encode_hlg(nits):
    light = nits / 1000 / (nits / 1000 @ (0.2627, 0.678, 0.0593))[..., None] ** (1 / 6)
    return np.where(light < 1 / 12, np.sqrt(3 * light), 0.17883 * np.log(abs(12 * light - 0.28467)) + 0.55991)


def encode_pq(nits):
    light = (nits / 10000) ** 0.1593
    return ((0.8359375 + 18.8515625 * light) / (1 + 18.6875 * light)) ** 78.84375


def make_hdr_patches(transfer, color):
    """(64, 160, 3) uint16 BT.2020: 32 px of the sRGB `color`, then of 300, 400, 600 and 1000 nits."""
    nits = np.array(
        [203 * BT709_TO_BT2020 @ to_linear(np.array(color) / 255), *np.outer([300, 400, 600, 1000], [1] * 3)]
    )
    signal = {16: encode_pq, 18: encode_hlg}[transfer](nits).clip(0, 1)
    return np.kron(65535 * signal[None], np.ones((64, 32, 1))).astype(np.uint16)


def make_frames(count=10, size=(64, 96)):
    """Gray RGB frames that brighten by 8 levels each, with a red top left corner."""
    frames = [np.full((*size, 3), 40 + 8 * index, np.uint8) for index in range(count)]
    for frame in frames:
        frame[:16, :16] = (220, 30, 30)
    return frames


def write_clip(path, frames, codec="libx264", *, start=0, audio=None, edit=None, options=None, **settings):
    """Encodes `frames` at 10 fps, from `start` seconds. `audio` lists (codec, layout) for each track.

    `edit(container, video, audio_streams)` runs before the first packet, and may return packets to add.
    `settings` are attributes of the video encoder.
    """
    with av.open(
        path, "w", format=settings.pop("format", None), options=settings.pop("muxer", {})
    ) as container:
        video = container.add_stream(codec, 10, options or {})
        height, width = frames[0].shape[:2]
        for name, value in ({"width": width, "height": height} | settings).items():
            setattr(video.cctx, name, value)
        tracks = [container.add_stream(name, 48000, layout=layout) for name, layout in audio or ()]
        container.mux((edit and edit(container, video, tracks)) or [])
        for index, pixels in enumerate(frames, round(10 * start)):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.shape[2] == 3 else "rgba")
            frame.pts, frame.time_base = index, Fraction(1, 10)
            container.mux(video.encode(frame))
            for track in tracks:
                wave = np.tile(
                    0.3 * np.sin(np.arange(4800, dtype="f4") * np.pi / 60), (track.cctx.channels, 1)
                )
                samples = av.AudioFrame.from_ndarray(wave, "fltp", track.cctx.layout.name)
                samples.sample_rate, samples.pts, samples.time_base = 48000, 4800 * index, Fraction(1, 48000)
                container.mux(track.encode(samples))
        for stream in (video, *tracks):
            container.mux(stream.encode(None))
    return path


def remux_clip(source, target, edit):
    """Copies the video packets, calling `edit(index, packet)` on each."""
    with av.open(source) as reader, av.open(target, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0], opaque=True)
        for index, packet in enumerate(packet for packet in reader.demux(video=0) if packet.size):
            edit(index, packet)
            packet.stream = stream
            writer.mux(packet)
    return target


def decode_clip(path):
    with av.open(path) as container:
        return list(container.decode(video=0))
