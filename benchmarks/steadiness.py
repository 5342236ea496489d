"""Flicker, lag and recovery of a stream, on clips with true uv.

python benchmarks/steadiness.py FRAMES    as frames.py renders them
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from clips import SENSOR_NOISE, Clip, add_noise

import livetee

SCENES = 6
CHECKER = cv2.cvtColor(
    (np.indices((512, 512)) // 32).sum(axis=0).astype(np.uint8) % 2 * 255, cv2.COLOR_GRAY2RGB
)
SHUTTER = np.linspace(-0.125, 0.125, 9)  # of the time between frames: 1/120 s at 30 fps


def measure_flicker(tee: livetee.Tee, clip: Clip, rng: np.random.Generator) -> dict[str, float]:
    """The 99th percentile, over the print, of each pixel's deviation in time while nothing moves."""
    stream, still, print_mask = tee.stream(CHECKER), clip.warp_map("photo"), clip.warp_map("printed") > 0
    outputs = [stream(add_noise(still, rng))[print_mask] for _ in range(40)]
    return {f"flicker, at noise {SENSOR_NOISE} (levels)": np.percentile(np.std(outputs, axis=0), 99)}


def measure_tracking_error(
    tee: livetee.Tee, clip: Clip, rng: np.random.Generator, speed: float
) -> dict[str, float]:
    """The median position error in pixels, and its component against the direction of motion."""
    stream, errors, lags, poses = tee.stream(CHECKER), [], [], np.array(list(clip.generate_poses(25, speed)))
    for pose, velocity in zip(poses, np.gradient(poses, axis=0), strict=True):
        exposed = np.mean([clip.warp_map("photo", *(pose + moment * velocity)) for moment in SHUTTER], axis=0)
        stream(add_noise(exposed.astype(np.float32), rng))
        if stream.surfaces:
            surface, print_mask = stream.surfaces[0], clip.warp_map("printed", *pose) > 0
            displacement = (surface.uv - clip.warp_map("uv", *pose))[print_mask][::20] @ surface.crop.matrix[
                :2, :2
            ].T
            errors.append(np.median(np.linalg.norm(displacement, axis=1)))
            lags.append(np.median(displacement[:, 0]) * np.sign(velocity[0]))
    return {
        f"at {speed} px a frame: frames lost": len(poses) - len(errors),
        f"at {speed} px a frame: median error (px)": np.mean(errors),
        f"at {speed} px a frame: lag (px)": np.mean(lags),
    }


def measure_recovery(tee: livetee.Tee, clip: Clip, other: Clip, rng: np.random.Generator) -> dict[str, float]:
    stream, hidden = tee.stream(CHECKER), add_noise(np.full_like(clip.warp_map("photo"), 90), rng)

    def count_missed_frames(frame: np.ndarray) -> int:
        return next((count for count in range(30) if not np.array_equal(stream(frame), frame)), 30)

    stream(other.warp_map("photo", -300))
    metrics = {"frames missed after a cut": count_missed_frames(clip.warp_map("photo", 300, 1))}
    metrics["pixels drawn while hidden"] = sum((stream(hidden) != hidden).sum() for _ in range(4))
    return metrics | {"frames missed after being hidden": count_missed_frames(clip.warp_map("photo"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    clips = [Clip(path) for path in sorted(parser.parse_args().frames.glob("*.npz"))[:SCENES]]
    tee, rng = livetee.load(), np.random.default_rng(0)
    rows = [
        measure_flicker(tee, clip, rng)
        | measure_tracking_error(tee, clip, rng, 4)
        | measure_tracking_error(tee, clip, rng, 60)
        | measure_recovery(tee, clip, clips[index - 1], rng)
        for index, clip in enumerate(clips)
    ]
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"{name}: median {np.median(values):.2f}, worst {max(values, key=abs):.2f}")


if __name__ == "__main__":
    main()
