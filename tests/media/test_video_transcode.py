from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from media_files import decode_clip

from livetee.errors import LiveteeError
from livetee.media import video_decode
from livetee.media.video_transcode import rewrite_video

FRAME_RATE, FRAME_COUNT, COLOR = Fraction(30000, 1001), 15, (200, 60, 30)


def make_clip(path, rotation=0):
    with av.open(path, "w", options={"movflags": "faststart"}) as clip:
        video, audio = clip.add_stream("libx264", FRAME_RATE), clip.add_stream("aac", 44100, layout="mono")
        video.cctx.width, video.cctx.height = 96, 64
        video.set_display_rotation(rotation)
        for index in range(FRAME_COUNT):
            pixels = np.random.default_rng(index).integers(256, size=(64, 96, 3), dtype=np.uint8)
            pixels[:32, :48] = COLOR
            clip.mux(video.encode(av.VideoFrame.from_ndarray(pixels)))
            audio_frame = av.AudioFrame.from_ndarray(
                np.sin(np.arange(1470, dtype="f4") / 9)[None], "fltp", "mono"
            )
            audio_frame.sample_rate, audio_frame.pts = 44100, 1470 * index
            clip.mux(audio.encode(audio_frame))
        clip.mux([*video.encode(None), *audio.encode(None)])
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv", ".webm"])
def test_timing_color_and_audio_are_preserved(tmp_path, suffix):
    rewrite_video(make_clip(tmp_path / "in.mp4"), tmp_path / f"out{suffix}", lambda rgb, time: 255 - rgb)
    with av.open(tmp_path / f"out{suffix}") as clip:
        frames = list(clip.decode(video=0))
    assert np.allclose(
        np.diff([frame.time for frame in frames]), [float(1 / FRAME_RATE)] * (FRAME_COUNT - 1), atol=0.001
    )
    assert np.abs(255 - frames[3].to_ndarray(format="rgb24")[8:24, 8:40].mean(axis=(0, 1)) - COLOR).max() < 5
    with av.open(tmp_path / f"out{suffix}") as clip:
        assert (
            abs(
                sum(audio_frame.samples / audio_frame.sample_rate for audio_frame in clip.decode(audio=0))
                - 0.5
            )
            < 0.08
        )


def test_a_portrait_clip_is_rotated_upright(tmp_path):
    rewrite_video(make_clip(tmp_path / "in.mp4", rotation=-90), tmp_path / "out.mp4", lambda rgb, time: rgb)
    with av.open(tmp_path / "out.mp4") as clip:
        frame = next(clip.decode(video=0))
    assert (frame.width, frame.height, frame.rotation) == (64, 96, 0)
    assert np.abs(frame.to_ndarray(format="rgb24")[20, 50] - np.array(COLOR)).max() < 12


def test_an_edit_list_trims_the_leading_frames(tmp_path):
    with av.open(tmp_path / "in.mp4", "w") as clip:
        video = clip.add_stream("libx264", 30, {"g": "5"}, width=64, height=64)
        for time in range(-12, 18):
            frame = av.VideoFrame(64, 64, "yuv420p")
            frame.pts = time
            clip.mux(video.encode(frame))
        clip.mux(video.encode(None))
    input_frames = []
    rewrite_video(
        tmp_path / "in.mp4", tmp_path / "out.mp4", lambda rgb, time: input_frames.append(rgb) or rgb
    )
    assert len(input_frames) == 18


def encode_clip(path, frames, codec="libx264", times=None, **tags):
    with av.open(path, "w") as clip:
        video = clip.add_stream(codec, 30, {"crf": "4"}, width=frames[0].width, height=frames[0].height)
        video.cctx.pix_fmt, video.codec_context.time_base = frames[0].format.name, Fraction(1, 1000)
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = times[index] if times else 33 * index, Fraction(1, 1000)
            clip.mux(video.encode(frame))
        clip.mux(video.encode(None))
    return path


def make_solid_frame(color=COLOR, size=(64, 96), **conversions):
    frame = av.VideoFrame.from_ndarray(np.full((*size, 3), color, np.uint8))
    return frame.reformat(**{"format": "yuv420p", **conversions})


def paint_left_half(rgb, time):
    return np.hstack([np.full_like(rgb[:, :48], (30, 160, 210)), rgb[:, 48:]])


@pytest.mark.parametrize("color_range", [ColorRange.MPEG, ColorRange.JPEG])
@pytest.mark.parametrize(("tag", "matrix"), [(1, Colorspace.ITU709), (6, Colorspace.ITU601), (2, None)])
def test_colors_do_not_shift_in_any_matrix_or_range(tmp_path, tag, matrix, color_range):
    frame = make_solid_frame(dst_colorspace=matrix, dst_color_range=color_range)
    source = encode_clip(tmp_path / "in.mov", [frame], colorspace=tag, color_range=color_range)
    rewrite_video(source, tmp_path / "out.mp4", paint_left_half)
    (frame,) = decode_clip(tmp_path / "out.mp4")
    rgb = frame.reformat(format="yuv444p").to_ndarray(format="rgb24").astype(int)
    assert np.abs(rgb[30, 20] - (30, 160, 210)).max() <= 2 and np.abs(rgb[30, 80] - COLOR).max() <= 2
    assert (frame.colorspace, frame.color_range == ColorRange.JPEG) == (tag, False)


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".mp4", "libx264"), (".webm", "libvpx-vp9"), (".mkv", "libx264")]
)
def test_variable_frame_times_are_preserved_and_passed_to_the_callback(tmp_path, suffix, codec):
    times, callback_times = [0, 33, 50, 200, 233, 700], []
    source = encode_clip(tmp_path / f"in{suffix}", [make_solid_frame() for _ in times], codec, times)
    rewrite_video(source, tmp_path / "out.mp4", lambda rgb, time: callback_times.append(time) or rgb)
    for actual in (callback_times, [frame.time for frame in decode_clip(tmp_path / "out.mp4")]):
        assert np.allclose(actual, np.array(times) / 1000, atol=0.001)


def test_an_odd_size_is_padded_to_even(tmp_path):
    source = encode_clip(tmp_path / "in.webm", [make_solid_frame(size=(63, 95))], "libvpx-vp9")
    rewrite_video(source, tmp_path / "out.mp4", lambda rgb, time: rgb)
    (frame,) = decode_clip(tmp_path / "out.mp4")
    assert (frame.width, frame.height, frame.format.name) == (96, 64, "yuv420p")
    assert np.abs(frame.to_ndarray(format="rgb24") - np.array(COLOR)).max() < 6
    content = (tmp_path / "out.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_audio_and_video_stay_synchronized(tmp_path, suffix):
    with av.open(tmp_path / "in.mov", "w") as clip:
        video, audio = (
            clip.add_stream("libx264", 30, width=96, height=64),
            clip.add_stream("pcm_s16le", 44100),
        )
        for index in range(45):  # a flash and a beep, both at 1 s
            clip.mux(video.encode(make_solid_frame(255 * (index == 30))))
            wave = np.tile(np.sin(np.arange(1470, dtype="f4") / 9) * (index == 30), (2, 1))
            audio_frame = av.AudioFrame.from_ndarray(wave, "fltp", "stereo")
            audio_frame.sample_rate, audio_frame.pts = 44100, 1470 * index
            clip.mux(audio.encode(audio_frame))
        clip.mux([*video.encode(None), *audio.encode(None)])
    rewrite_video(tmp_path / "in.mov", tmp_path / f"out{suffix}", lambda rgb, time: rgb)
    flash = max(decode_clip(tmp_path / f"out{suffix}"), key=lambda frame: frame.to_ndarray().mean()).time
    with av.open(tmp_path / f"out{suffix}") as clip:
        loud_samples = (
            (audio_frame, np.flatnonzero(audio_frame.to_ndarray()[0] > 0.3))
            for audio_frame in clip.decode(audio=0)
        )
        beep = next(
            audio_frame.time + indices[0] / audio_frame.sample_rate
            for audio_frame, indices in loud_samples
            if len(indices)
        )
    assert abs(flash - 1) < 0.01 and abs(beep - flash) < 0.01


def test_frames_over_the_pixel_limit_are_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(video_decode, "MAX_PIXELS", 1000)
    with pytest.raises(LiveteeError, match="megapixels"):
        rewrite_video(make_clip(tmp_path / "in.mp4"), tmp_path / "out.mp4", None)


@pytest.mark.parametrize("size_fraction", [0, 0.01])
def test_a_clip_without_a_decodable_frame_leaves_no_output(tmp_path, size_fraction):
    source = make_clip(tmp_path / "in.mp4")
    source.write_bytes(source.read_bytes()[: int(source.stat().st_size * size_fraction)])
    with pytest.raises(LiveteeError, match=r"in\.mp4"):
        rewrite_video(source, tmp_path / "out.mp4", lambda rgb, time: rgb)
    assert list(tmp_path.iterdir()) == [source]
