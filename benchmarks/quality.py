"""Scores the shipped models on the frames that frames.py renders, with no box given.

python benchmarks/quality.py FRAMES [--images DIRECTORY] [--moving] [--template]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import livetee
from livetee.evaluation.image_metrics import compute_psnr, get_scored_region
from livetee.evaluation.tracking import score_surface, summarize_scores
from livetee.media.image_io import write_photo

GROUP_THRESHOLDS = {"view_angle": 35, "size": 340, "exposure": 0.6, "hand": 0.5, "shirt": 0.5}


def print_summary(label: str, scores: list[dict[str, float]]) -> None:
    if scores:
        print(
            f"{label:20} n {len(scores):<3}",
            *(f"{name} {value:.4g} " for name, value in summarize_scores(scores).items()),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--images", type=Path, help="where to write each photo and its results")
    parser.add_argument("--moving", action="store_true", help="the frames are one clip")
    parser.add_argument("--template", action="store_true", help="use the template networks, on any print")
    arguments = parser.parse_args()
    tee, scores, metadata, streams = livetee.load(), {}, {}, {}
    for path in sorted(arguments.frames.glob("*.npz")):
        frame = dict(np.load(path))
        photo, region = frame["photo"], get_scored_region(frame["printed"])
        if arguments.template:
            tee = livetee.load(print=frame["print_image"])
        surfaces = tee.track(photo)
        score = scores[path.stem] = score_surface(surfaces, frame["uv"], frame["printed"])
        metadata[path.stem], images = {name: frame[name] for name in GROUP_THRESHOLDS}, [photo]
        for name in ("artwork", "plain"):
            design, ground_truth = tee.design(frame[name]), frame[f"{name}_truth"]
            if not (arguments.moving and name in streams):
                streams[name] = tee.stream(design)
                streams[name](
                    np.roll(photo, (6, 13), axis=(0, 1))
                )  # so that the next frame is tracked without detection
            images += [tee.draw_design(photo, design, surfaces), streams[name](photo)]
            score[f"{name}_psnr"], score[f"stream_{name}"] = (
                compute_psnr(predicted, ground_truth, region) for predicted in images[-2:]
            )
        is_distant = cv2.distanceTransform((~frame["printed"]).view(np.uint8), cv2.DIST_L2, 5) > 16
        score["changed_beyond_16_px"] = (
            (np.array(images)[:, is_distant] != photo[is_distant]).any(axis=(0, 2)).sum()
        )
        if arguments.images and surfaces:
            strip = [image[surfaces[0].window] for image in (*images, ground_truth)]
            write_photo(arguments.images / f"{path.stem}.png", np.hstack(strip))

    print_summary("all", list(scores.values()))
    for name, threshold in GROUP_THRESHOLDS.items():
        print_summary(
            f"{name} < {threshold}", [scores[stem] for stem in scores if metadata[stem][name] < threshold]
        )
        print_summary(
            f"{name} > {threshold}", [scores[stem] for stem in scores if metadata[stem][name] >= threshold]
        )
    for stem in sorted(scores, key=lambda stem: scores[stem]["plain_psnr"])[:3]:
        print_summary(f"worst: {stem}", [scores[stem]])


if __name__ == "__main__":
    main()
