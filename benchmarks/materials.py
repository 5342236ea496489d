"""Each material of a workspace: its logged distances, the same through the tracker, its speed and flicker.

    python benchmarks/materials.py WORKSPACE [--frame FRAMES/001.npz --design NAME] [--sheet PATH]

Onboard the designs first, with `livetee onboard DESIGN --material MATERIAL`.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from clips import Clip, add_noise
from speed import create_stream

import livetee
from livetee.evaluation.contact_sheet import make_contact_sheet
from livetee.evaluation.image_metrics import score_rows
from livetee.evaluation.material import MaterialComparison, read_baselines
from livetee.geometry.transforms import invert_matrix
from livetee.media.image_io import write_photo
from livetee.synth.layers import make_centering_matrix
from livetee.synth.material_pairs import read_material_pairs
from livetee.utils.timing import measure_milliseconds
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace

FRAME_COUNT, FLICKER_SPEED = 40, 4  # pixels per frame


def measure_tracked_changes(workspace: Workspace, key: str) -> list[float]:
    """The change in distance from each baseline, when the pairs carry the base print and it is replaced."""
    tee, baselines, cases = livetee.load(workspace=workspace.root), read_baselines(workspace, key), []
    designs = [tee.design(source) for source in (*baselines.values(), key)]
    height, width = baselines["general"].shape[:2]
    for pair in read_material_pairs(workspace.get_material_directory(key), "test"):
        to_print = invert_matrix(make_centering_matrix(width / height))
        photo = pair.layers.composite_design(tee.tracker.texture, to_print)[0]
        surfaces = tee.find_surfaces(photo)
        images = [tee.draw_design(photo, design, surfaces) for design in designs]
        alpha = pair.layers.composite_design(designs[0].texture, to_print)[1]
        cases.append(([photo, *images, pair.truth], alpha > 127))
    *others, trained = (
        np.mean([case["perceptual_distance"] for case in scores])
        for scores in score_rows([*baselines, "trained"], cases).values()
    )
    return [trained / other - 1 for other in others]


def measure_flicker(stream: livetee.Stream, clip: Clip, speed: int) -> float:
    """The 99th percentile of the change between frames, with the print's motion undone."""
    rng, photo, is_print = np.random.default_rng(0), clip.warp_map("photo"), clip.warp_map("printed") > 0
    outputs = [
        np.roll(stream(add_noise(np.roll(photo, shift, axis=1), rng)), -shift, axis=1)[is_print]
        for shift in speed * np.arange(FRAME_COUNT)
    ]
    return float(np.percentile(np.abs(np.diff(np.int16(outputs[5:]), axis=0)), 99))


def compare_streams(workspace: Workspace, key: str, clip: Clip) -> None:
    frames, image_path = clip.render_photos(FRAME_COUNT, np.random.default_rng(0)), f"designs/{key}.png"
    for label, source in (("base print", "base"), ("any print", clip.frame["print_image"])):
        tee = livetee.load(source, workspace.root)
        designs = [tee.design(workspace.root / image_path), tee.design(key)]
        for reuses_keyframes in (True, False):
            streams, times = [create_stream(tee, design, reuses_keyframes) for design in designs], []
            for frame in frames:  # interleaved, so that both run under the same load
                times.append([measure_milliseconds(stream, frame) for stream in streams])
            flat, material = np.mean(times[2:], axis=0)
            print(f"{label}, keyframes {reuses_keyframes}: {flat:.1f} ms flat, {material / flat:.2f}x")
        for speed in (0, FLICKER_SPEED):
            flat, material = (measure_flicker(tee.stream(design), clip, speed) for design in designs)
            print(f"{label}, {speed} px a frame: flicker {flat:.0f} levels flat, {material:.0f} with {key}")


def write_sheet(workspace: Workspace, keys: list[str], path: Path) -> None:
    """A row for each design's name, with the model and the truth in each material."""
    rows, catalog = defaultdict(list), Catalog.from_workspace(workspace)
    for key in keys:
        comparison = MaterialComparison(
            workspace, key, {"": workspace.get_champion_directory("designs", key)}
        )
        rows[key.removesuffix(catalog.designs[key].material)] += comparison.score_test_pairs().rows[4][-2:]
    materials = dict.fromkeys(catalog.designs[key].material for key in keys)
    headings = [f"{material}: {column}" for material in materials for column in ("model", "Cycles")]
    write_photo(path, make_contact_sheet(headings, list(rows.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--frame", type=Path, help="Measure only the streams of --design, on this frame.")
    parser.add_argument("--design")
    parser.add_argument("--sheet", type=Path, help="For designs that are named NAME-MATERIAL.")
    arguments = parser.parse_args()
    workspace = Workspace(arguments.workspace.resolve())
    keys = list(Catalog.from_workspace(workspace).material_designs)
    if arguments.frame:
        compare_streams(workspace, arguments.design or keys[0], Clip(arguments.frame))
        return
    print("| Design | Distance | Against flat | Against baked | The same through the tracker |")
    for key in keys:
        metrics = json.loads((workspace.get_model_directory("designs", key) / "metrics.json").read_text())
        logged = " | ".join(f"{metrics[f'change_from_{name}']:+.0%}" for name in ("general", "baked"))
        tracked = ", ".join(f"{change:+.0%}" for change in measure_tracked_changes(workspace, key))
        print(f"| {key} | {metrics['perceptual_distance']:.3f} | {logged} | {tracked} |", flush=True)
    if arguments.sheet:
        write_sheet(workspace, keys, arguments.sheet)


if __name__ == "__main__":
    main()
