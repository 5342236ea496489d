"""Clips as phones, browsers, camcorders and editors write them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from hypothesis import given
from hypothesis import strategies as st
from media_files import decode_clip, make_frames, make_hdr_patches, remux_clip, write_clip

from livetee.errors import collect_warnings
from livetee.media.file_type import is_video
from livetee.media.video_decode import open_video, read_frames
from livetee.media.video_timeline import MIN_FRAME_INTERVAL, FrameClock
from livetee.media.video_transcode import rewrite_video


def transcode_clip(source, suffix=".mp4"):
    """Returns the output path and the warnings."""
    with collect_warnings() as warnings:
        rewrite_video(source, output := source.with_name(f"out{suffix}"), lambda rgb, time: rgb)
    return output, warnings


def get_frame_indices(path):
    return [
        round((frame.to_ndarray(format="rgb24")[40:, 40:].mean() - 40) / 8) for frame in decode_clip(path)
    ]


def get_frame_times(path):
    return [frame.time for frame in decode_clip(path)]


def join_clips(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


@given(st.lists(st.none() | st.integers(0, 3000), min_size=2, max_size=30))
def test_frame_times_increase_for_any_timestamps(milliseconds):
    clock = FrameClock(Fraction(1, 30))
    timestamps = [None if time is None else Fraction(time, 1000) for time in milliseconds]
    assert (
        min(np.diff([clock.assign_timing(time, Fraction(0))[0] for time in timestamps])) >= MIN_FRAME_INTERVAL
    )


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_duplicate_timestamps_keep_every_frame(tmp_path, suffix):
    def repeat_timestamp(index, packet):
        packet.pts = packet.dts = packet.pts - 100 * (index == 4)

    clean = write_clip(tmp_path / "clean.webm", make_frames(), "libvpx", bit_rate=10**6)
    output, warnings = transcode_clip(remux_clip(clean, tmp_path / "in.webm", repeat_timestamp), suffix)
    assert get_frame_indices(output) == list(range(10)) and not warnings
    assert min(np.diff(get_frame_times(output))) > 0 and get_frame_times(output)[-1] == pytest.approx(0.9)


@pytest.mark.parametrize("second_start", [0, 3600])
def test_joined_files_play_in_sequence_with_their_audio(tmp_path, second_start):
    frames = make_frames(20)
    first = write_clip(tmp_path / "a.ts", frames[:10], start=60, audio=[("ac3", "stereo")])
    second = write_clip(tmp_path / "b.ts", frames[10:], start=second_start, audio=[("ac3", "5.1")])
    output, _ = transcode_clip(join_clips(tmp_path / "in.ts", first, second))
    assert get_frame_indices(output) == list(range(20))
    assert np.allclose(get_frame_times(output), np.arange(20) / 10, atol=0.05)
    with av.open(output) as container:
        samples = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])
    assert samples.shape == (6, pytest.approx(96000, abs=4000))
    assert samples[0, 5000:40000].std() > 0.1 and samples[4, 55000:90000].std() > 0.1


def test_b_frames_in_avi_keep_their_order_and_times(tmp_path):
    output, _ = transcode_clip(
        write_clip(tmp_path / "in.avi", make_frames(), options={"bf": "2", "b_strategy": "0"})
    )
    assert get_frame_indices(output) == list(range(10)) and np.allclose(
        get_frame_times(output), np.arange(10) / 10
    )


def test_lost_packets_give_the_other_frames_and_a_warning(tmp_path):
    frames = [
        np.random.default_rng(index).integers(256, size=(64, 96, 3), dtype=np.uint8) for index in range(20)
    ]
    content = write_clip(tmp_path / "in.ts", frames, options={"g": "5"}, audio=[("aac", "mono")]).read_bytes()
    middle = len(content) // 376 * 188
    (tmp_path / "in.ts").write_bytes(content[:middle] + content[middle + 30 * 188 :])
    output, (warning,) = transcode_clip(tmp_path / "in.ts")
    assert 14 <= len(get_frame_times(output)) <= 20 and get_frame_times(output)[-1] == pytest.approx(1.9)
    assert "damaged or missing packets" in warning


@pytest.mark.parametrize(
    ("name", "muxer"), [("in.mp4", {"movflags": "faststart"}), ("in.mkv", {}), ("in.avi", {})]
)
def test_a_truncated_clip_gives_its_decodable_frames_and_a_warning(tmp_path, name, muxer):
    frames = [
        np.random.default_rng(index).integers(256, size=(64, 96, 3), dtype=np.uint8) for index in range(30)
    ]
    source = write_clip(tmp_path / name, frames, "mpeg4", muxer=muxer, options={"qmax": "2"})
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    output, (warning,) = transcode_clip(source)
    assert 13 <= len(get_frame_times(output)) <= 16 and "truncated" in warning


@pytest.mark.parametrize(("name", "container"), [("a.m2ts", "mpegts"), ("a.flv", "flv"), ("download", "mp4")])
def test_a_clip_is_recognized_by_its_content(tmp_path, name, container):
    source = write_clip(tmp_path / name, make_frames(), format=container, start=3600)
    assert is_video(source) and get_frame_indices(transcode_clip(source)[0]) == list(range(10))


def test_a_late_start_becomes_zero(tmp_path):
    output, _ = transcode_clip(
        write_clip(tmp_path / "in.ts", make_frames(), start=3600, audio=[("aac", "mono")])
    )
    with av.open(output) as container:
        assert container.start_time == 0 and container.duration == pytest.approx(10**6, rel=0.05)


def test_the_last_frame_keeps_its_duration(tmp_path):
    def hold_last_frame(index, packet):
        packet.duration *= 30 if index == 3 else 1

    clean = write_clip(tmp_path / "clean.mp4", make_frames(4), options={"bf": "0"})
    with av.open(transcode_clip(remux_clip(clean, tmp_path / "in.mp4", hold_last_frame))[0]) as container:
        assert container.duration == 3_300_000


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("flip", [{}, {"hflip": True}, {"vflip": True}])
def test_the_display_matrix_is_applied(tmp_path, degrees, flip):
    frames = make_frames(2)
    source = write_clip(
        tmp_path / "in.mp4", frames, edit=lambda _, video, __: video.set_display_rotation(degrees, **flip)
    )
    expected = np.rot90(frames[0], degrees // 90)[
        :: -1 if "vflip" in flip else 1, :: -1 if "hflip" in flip else 1
    ]
    rewrite_video(source, tmp_path / "out.mp4", lambda rgb, time: rgb | 1)
    assert (
        np.abs(decode_clip(tmp_path / "out.mp4")[0].to_ndarray(format="rgb24").astype(int) - expected).mean()
        < 3
    )


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
@pytest.mark.parametrize(("degrees", "expected"), [(0, Fraction(4, 3)), (90, Fraction(3, 4))])
def test_an_anamorphic_clip_keeps_its_display_aspect(tmp_path, suffix, degrees, expected):
    def set_rotation(container, video, tracks):
        video.set_display_rotation(degrees)

    source = write_clip(
        tmp_path / "in.mp4", make_frames(2), sample_aspect_ratio=Fraction(4, 3), edit=set_rotation
    )
    with av.open(transcode_clip(source, suffix)[0]) as container:
        assert float(container.streams.video[0].sample_aspect_ratio) == pytest.approx(expected, rel=0.02)


def test_the_clean_aperture_is_applied(tmp_path):
    def add_box(container, video, tracks):
        video.cctx.sample_aspect_ratio, video.cctx.bit_rate = Fraction(1), 10**5

    source = write_clip(
        tmp_path / "in.mp4", make_frames(2), edit=add_box, colorspace=6, color_primaries=6, color_trc=6
    )
    content = source.read_bytes()
    start = content.index(b"colr") - 4  # `clap` overwrites the boxes from here to `stts`
    available_bytes = content.index(b"stts") - 4 - start
    clap = struct.pack(">I4s8I", 40, b"clap", 80, 1, 64, 1, 0, 1, 0, 1) + struct.pack(
        ">I4s", available_bytes - 40, b"free"
    )
    source.write_bytes(
        content[:start] + clap.ljust(available_bytes, b"\0") + content[start + available_bytes :]
    )
    rgb = decode_clip(transcode_clip(source)[0])[0].to_ndarray(format="rgb24")
    assert rgb.shape == (64, 80, 3) and (rgb[4, :, 0] > 130).sum() == 8


def test_frames_of_another_size_are_letterboxed(tmp_path):
    first = write_clip(tmp_path / "a.ts", make_frames())
    second = write_clip(tmp_path / "b.ts", make_frames(size=(96, 48)))
    last = decode_clip(transcode_clip(join_clips(tmp_path / "in.ts", first, second))[0])[-1].to_ndarray(
        format="rgb24"
    )
    assert last.shape == (64, 96, 3) and np.flatnonzero(last[40, :, 1] > 56).tolist() == list(range(32, 64))


def test_an_interlaced_clip_is_deinterlaced(tmp_path):
    frames = [np.full((64, 96, 3), 40, np.uint8) for _ in range(5)]
    for index, frame in enumerate(frames):
        frame[0::2, : 16 * index], frame[1::2, : 16 * index + 8] = 220, 220
    source = write_clip(
        tmp_path / "in.mts", frames, format="mpegts", options={"x264-params": "tff=1", "crf": "4"}
    )
    gray = [frame.to_ndarray(format="gray").astype(int) for frame in decode_clip(transcode_clip(source)[0])]
    assert len(gray) == 5 and np.abs(np.diff(gray[2][8:-8], axis=0)).max() < 30


def test_untagged_hd_is_read_as_bt709(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.full((720, 1280, 3), (0, 200, 40), np.uint8))
    planes = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG").to_ndarray()
    with av.open(tmp_path / "in.mp4", "w") as container:
        video = container.add_stream("libx264", 10, width=1280, height=720)
        container.mux([*video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")), *video.encode(None)])
    input_frames = []
    rewrite_video(
        tmp_path / "in.mp4", tmp_path / "out.mp4", lambda rgb, time: input_frames.append(rgb) or rgb
    )
    assert np.abs(input_frames[0][9, 9] - np.array([0, 200, 40])).max() <= 3
    assert decode_clip(tmp_path / "out.mp4")[0].colorspace == 1


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_keeps_its_midtones_and_distinct_highlights(tmp_path, transfer):
    frame = av.VideoFrame.from_ndarray(make_hdr_patches(transfer, (200, 60, 30)), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range="MPEG")
    with av.open(tmp_path / "in.mov", "w") as container:
        video = container.add_stream("libx265", 10, {"crf": "4"}, width=160, height=64, pix_fmt="yuv420p10le")
        video.cctx.colorspace, video.cctx.color_primaries, video.cctx.color_trc = 9, 9, transfer
        container.mux([*video.encode(frame), *video.encode(None)])
    output, (warning,) = transcode_clip(tmp_path / "in.mov")
    (frame,) = decode_clip(output)
    assert (frame.format.name, frame.colorspace, frame.color_primaries, frame.color_trc) == (
        "yuv420p",
        1,
        1,
        1,
    )
    color, *grays = frame.to_ndarray(format="rgb24")[32, 16::32].astype(int)
    assert np.abs(color - (200, 60, 30)).max() < 10 and np.diff(np.mean(grays, axis=1)).min() >= 3
    assert "HDR" in warning


@pytest.mark.parametrize("suffix", [".webm", ".mov", ".mkv", ".mp4"])
def test_transparency_is_preserved_or_reported_as_lost(tmp_path, suffix):
    frames = [
        np.dstack([frame, np.tile(np.uint8(255) * (np.arange(96) >= 48), (64, 1))])
        for frame in make_frames(3)
    ]
    source = write_clip(tmp_path / "in.webm", frames, "libvpx-vp9", pix_fmt="yuva420p")
    output, warnings = transcode_clip(source, suffix)
    with open_video(output) as reader:
        pixels = next(read_frames(reader, with_alpha=True))[2]
    if suffix == ".mp4":
        assert "transparency" in warnings[0] and pixels[:, :40].max() < 8
    else:
        assert pixels[:, :40, 3].max() < 4 and pixels[:, 56:, 3].min() > 250 and not warnings


def test_the_default_video_stream_is_selected_over_cover_art(tmp_path):
    with av.open(tmp_path / "in.mkv", "w") as container:
        cover = container.add_stream("mjpeg", 1, width=32, height=32, pix_fmt="yuvj420p")
        video = container.add_stream("libx264", 10, width=96, height=64)
        cover.disposition, video.disposition = Disposition(0), Disposition.default
        container.mux(cover.encode(av.VideoFrame.solid(32, 32)))
        for pixels in [*make_frames(), None]:
            container.mux(video.encode(None if pixels is None else av.VideoFrame.from_ndarray(pixels)))
    output, (warning,) = transcode_clip(tmp_path / "in.mkv")
    assert get_frame_indices(output) == list(range(10)) and "video track 0" in warning


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_subtitles_chapters_languages_and_channels_are_preserved_and_gps_is_removed(tmp_path, suffix):
    def add_extras(container, video, tracks):
        container.metadata.update(
            title="Caf\udce9", creation_time="2024-05-06T07:08:09Z", location="+48.85+002.29/"
        )
        chapters = [{"id": 1 + index, "start": 5 * index, "end": 5 * index + 5} for index in range(2)]
        container.set_chapters(
            [item | {"time_base": Fraction(1, 10), "metadata": {"title": "A"}} for item in chapters]
        )
        for track, language, disposition in zip(tracks, ("eng", "fra"), (0, 1), strict=True):
            track.metadata["language"], track.disposition = language, Disposition(disposition)
        subtitles, packets = container.add_mux_stream("subrip"), []
        subtitles.time_base = Fraction(1, 1000)
        for start, text in ((100, b"GPS (2.29, 48.85, 19)"), (200, b"Hello")):
            packets.append(packet := av.Packet(text))
            packet.stream, packet.time_base = subtitles, Fraction(1, 1000)
            packet.pts, packet.dts, packet.duration = start, start, 4000  # it ends after the video
        return packets

    source = write_clip(
        tmp_path / "in.mkv", make_frames(), audio=[("ac3", "5.1"), ("aac", "mono")], edit=add_extras
    )
    output, (warning,) = transcode_clip(source, suffix)
    with av.open(output) as container:
        tags = {key.lower(): value for key, value in container.metadata.items()}
        assert tags["title"] == "Café" and tags["creation_time"].startswith("2024-05-06T07:08:09")
        audio = [
            (item.cctx.channels, item.language, int(item.disposition) & 1) for item in container.streams.audio
        ]
        assert audio == [(6, "eng", 0), (1, "fra", 1)] and len(container.chapters()) == 2
        (cue,) = (packet for packet in container.demux(subtitles=0) if b"Hello" in bytes(packet))
        assert float(cue.pts * cue.time_base) == pytest.approx(0.2, abs=0.03)
    assert b"48.85" not in output.read_bytes() and b"loci" not in output.read_bytes()
    assert warning.endswith("does not keep: subtitles with GPS positions")
