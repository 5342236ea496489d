"""`livetee apply` from the shell, on video, a 12 MP photo and a directory: time and peak memory.

python benchmarks/files.py FRAME    a file rendered by frames.py
"""

import argparse
import itertools
import os
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from clips import Clip, add_noise
from pipeline import EXAMPLE, measure

from livetee.media.image_io import write_photo
from livetee.media.video_transcode import H264


def write_clip(path: Path, clip: Clip, frame_count: int) -> None:
    frames = [av.VideoFrame.from_ndarray(rgb) for rgb in clip.render_photos(100, np.random.default_rng(0))]
    with av.open(path, "w") as writer:
        video = writer.add_stream("libx264", 30, {"preset": "veryfast", "crf": "21"})
        video.cctx.width, video.cctx.height = clip.size
        for frame in itertools.islice(itertools.cycle(frames), frame_count):
            writer.mux(video.encode(frame.reformat(format="yuv420p")))
        writer.mux(video.encode(None))


def measure_plain_transcode(source: Path, target: Path) -> float:
    """Seconds to decode and encode with livetee's settings, threaded, with no start-up and no RGB."""
    start = time.perf_counter()
    with av.open(source) as reader, av.open(target, "w") as writer:
        input_stream, output_stream = reader.streams.video[0], writer.add_stream(H264[0], 30, H264[1])
        input_stream.cctx.thread_type, output_stream.cctx.thread_type = "AUTO", "FRAME"
        output_stream.cctx.width, output_stream.cctx.height = (
            input_stream.cctx.width,
            input_stream.cctx.height,
        )
        for frame in reader.decode(input_stream):
            frame.pict_type = 0
            writer.mux(output_stream.encode(frame))
        writer.mux(output_stream.encode(None))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frame", type=Path)
    frame = parser.parse_args().frame
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)

        def measure_apply(label: str, source: str, output: str) -> float:
            return measure(label, directory, "apply", source, "--design", EXAMPLE, "-o", output)

        photo = add_noise(Clip(frame, (4032, 3024), 0.45).warp_map("photo"), np.random.default_rng(0))
        for name in ("photo.heic", "photo.png", "photo.jpg", *(f"many/{index}.jpg" for index in range(10))):
            write_photo(directory / name, photo)
        measure_apply("warm-up, which caches the bytecode", "photo.heic", "warm.jpg")
        for source, output in (("jpg", "jpg"), ("heic", "jpg"), ("png", "png")):
            measure_apply(f"12 MP photo, {source} to {output}", f"photo.{source}", f"out.{output}")
        measure_apply("a directory of 10 such JPEGs", "many", "out")

        for size, frame_count in (((1280, 720), 600), ((1920, 1080), 150), ((1920, 1080), 1500)):
            write_clip(directory / "clip.mp4", Clip(frame, size), frame_count)
            baseline_seconds = measure_plain_transcode(directory / "clip.mp4", directory / "plain.mp4")
            apply_seconds = measure_apply(f"{frame_count} frames of {size[1]}p", "clip.mp4", "out.mp4")
            ratio = apply_seconds / baseline_seconds
            print(f"  {ratio:.2f}x the {baseline_seconds:.1f} s of decoding and encoding alone")


if __name__ == "__main__":
    main()
