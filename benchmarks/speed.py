"""Video frames against the original project's U-Net, side by side, with a profile and the floor.

    python benchmarks/speed.py FRAMES [--scenes N]    as frames.py renders them

One stream runs through a moving clip of each scene, so it has to find the print again after every cut. The
clips move rigidly, so most frames reuse a keyframe. Fast crumpling reuses none, which has its own rows.
"""

import argparse
import cProfile
import pstats
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from clips import Clip, add_noise
from fastai.vision.learner import create_unet_model
from torchvision.models import resnet34

import livetee
from livetee.runtime.keyframe import KeyframeCache
from livetee.utils.timing import measure_milliseconds

FRAMES_PER_CLIP, SEARCHED_FRAMES = 60, 36
STAGES = {  # by the function that does them
    "estimate_motion": "flow and its check",
    "draw_overlay": "warping the keyframe",
    "run": "networks",
    "align_texture": "Lucas-Kanade",
    "draw_design": "drawing",
    "detect_in_views": "search for more prints",
}


def create_original_unet() -> Callable[[], object]:
    """fastai's ResNet-34 U-Net on a 512 px crop. Its weights do not affect its speed."""
    model = create_unet_model(resnet34, 3, (512, 512), pretrained=False).eval()
    crop = torch.rand(1, 3, 512, 512)
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (crop,), Path(directory, "unet.onnx"), input_names=["crop"], dynamo=False)
        session = onnxruntime.InferenceSession(
            Path(directory, "unet.onnx"), providers=["CPUExecutionProvider"]
        )
    return lambda: session.run(None, {"crop": crop.numpy()})


def create_stream(tee: livetee.Tee, design: np.ndarray, reuses_keyframes: bool) -> livetee.Stream:
    stream = tee.stream(design)
    stream._keyframes.max_uses = KeyframeCache.max_uses * reuses_keyframes
    return stream


def compare_latencies(
    tees: dict[str, livetee.Tee], scenes: list[Path], size: tuple[int, int], unet: Callable[[], object]
) -> None:
    design, rng, times, unet_times = (
        np.load(scenes[0])["artwork"],
        np.random.default_rng(0),
        defaultdict(list),
        [],
    )
    streams = {
        f"{name}{'' if reuses else ', no keyframes'}": create_stream(tee, design, reuses)
        for name, tee in tees.items()
        for reuses in (True, False)
    }
    for scene in scenes:  # interleaved, so that all methods run under the same load
        clip = Clip(scene, size)
        frames, bare = clip.render_photos(FRAMES_PER_CLIP, rng), add_noise(clip.warp_map("bare"), rng)
        for label, stream in streams.items():
            times[label] += [measure_milliseconds(stream, frame) for frame in frames]
        for name, tee in tees.items():
            stream = tee.stream(design)
            stream(bare)
            times[f"{name}, no print in view"] += [
                measure_milliseconds(stream, bare) for _ in range(SEARCHED_FRAMES)
            ]
            times[f"{name}, finding it in a photo"].append(measure_milliseconds(tee.find_surfaces, frames[0]))
            times[f"{name}, a photo"].append(measure_milliseconds(tee.apply, frames[0], stream.design))
        times["copying a frame"] += [measure_milliseconds(frame.copy) for frame in frames]
        unet_times.append(measure_milliseconds(unet))
    unet_time = np.median(unet_times)
    print(f"\n| {size[1]}p; U-Net {unet_time:.0f} ms | Median, ms | Ratio | Mean, ms | 99th percentile |")
    for label, values in times.items():
        median, mean, slowest = np.median(values), np.mean(values), np.percentile(values, 99)
        print(
            f"| {label} | {median:.1f} | {unet_time / median:.0f}x | {mean:.1f} | {slowest:.0f} |", flush=True
        )


def print_profile(label: str, stream: livetee.Stream, frames: list[np.ndarray]) -> None:
    """The mean time of each stage in a frame. The networks are part of other stages too."""
    stream(frames[0])
    with cProfile.Profile() as profile:
        for frame in frames[1:]:
            stream(frame)
    functions = pstats.Stats(profile).get_stats_profile().func_profiles
    stages = {stage: functions[name].cumtime for name, stage in STAGES.items() if name in functions}
    print(
        f"{label}:",
        ", ".join(
            f"{stage} {1000 * seconds / (len(frames) - 1):.1f} ms" for stage, seconds in stages.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--scenes", type=int, default=12)
    arguments = parser.parse_args()
    scenes, unet = sorted(arguments.frames.glob("*.npz"))[: arguments.scenes], create_original_unet()
    clip = Clip(scenes[0])
    tees = {"Base print": livetee.load(), "Any print": livetee.load(print=clip.frame["print_image"])}
    unet()
    for size in ((1280, 720), (1920, 1080)):
        compare_latencies(tees, scenes, size, unet)
    frames = clip.render_photos(FRAMES_PER_CLIP, np.random.default_rng(0))
    for name, tee in tees.items():
        for reuses in (True, False):
            print_profile(
                f"{name}, keyframes {reuses}", create_stream(tee, clip.frame["artwork"], reuses), frames
            )


if __name__ == "__main__":
    main()
