"""How onboarding's cost grows with more designs and more scenes.

python benchmarks/scaling.py NEW_DIRECTORY [--preset quick] [--designs 10] [--only batch|catalog|scenes]
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from pipeline import EXAMPLE, measure

from livetee.media.image_io import write_photo
from livetee.synth.procedural_textures import generate_artwork
from livetee.workspace.catalog import Catalog, DesignEntry
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.dvc_lock_file import read_entry_texts, write_entry_texts
from livetee.workspace.layout import Workspace
from livetee.workspace.params import edit_params
from livetee.workspace.scaffold import create_workspace


def compare_batch_to_single_runs(base_workspace: Path, design_count: int, *onboard_arguments: str) -> None:
    """Both start from a copy of a workspace that has its scenes."""
    designs = [base_workspace.with_name(f"art-{index}.png") for index in range(design_count)]
    for index, path in enumerate(designs):
        write_photo(path, generate_artwork(np.random.default_rng([7, index])))
    single_workspace, batch_workspace = (
        shutil.copytree(base_workspace, base_workspace.with_name(name)) for name in ("singly", "together")
    )
    batch_seconds = measure(
        f"{design_count} designs in a batch", batch_workspace, *onboard_arguments, *designs
    )
    single_seconds = sum(measure(path.stem, single_workspace, *onboard_arguments, path) for path in designs)
    ratio = batch_seconds / single_seconds
    print(f"{design_count} single runs: {single_seconds:.0f} s; the batch takes {ratio:.0%} of that")


def _fill_catalog(workspace: Workspace, design_count: int) -> None:
    """Repeats the one design's entries in catalog.yaml and dvc.lock, and its champion's state."""
    catalog, texts = Catalog.from_workspace(workspace), read_entry_texts(workspace.root)
    ((key, entry),) = catalog.designs.items()
    state, copies = PromotionResult.read_file(workspace.get_champion_directory("designs", key)), {}
    for name in (f"filler-{index}" for index in range(design_count - 1)):
        catalog.add_entry("designs", name, DesignEntry(design=name, print=entry.print, preset=entry.preset))
        state.write_file(workspace.get_champion_directory("designs", name))
        copies |= {
            target.replace(key, name): text.replace(key, name)
            for target, text in texts.items()
            if key in target
        }
    catalog.write_file(workspace)
    write_entry_texts(workspace.root, copies)


def compare_catalog_sizes(base_workspace: Path, design_count: int, *onboard_arguments: str) -> None:
    """Onboards one more design into a catalog of one, and into a catalog of `design_count`."""
    write_photo(design := base_workspace.with_name("extra.png"), generate_artwork(np.random.default_rng(8)))
    seconds = []
    for count in (1, design_count):
        root = shutil.copytree(base_workspace, base_workspace.with_name(f"catalog-{count}"))
        _fill_catalog(Workspace(root), count)
        seconds.append(measure(f"onboard into a catalog of {count}", root, *onboard_arguments, design))
    print(f"the larger catalog adds {seconds[1] - seconds[0]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--designs", type=int, default=10)
    parser.add_argument("--only", choices=["batch", "catalog", "scenes"])
    arguments = parser.parse_args()
    base_workspace, large_workspace = (arguments.directory.resolve() / name for name in ("first", "larger"))
    onboard_arguments = ("onboard", "--preset", arguments.preset, "--recipe", "perceptual")
    create_workspace(base_workspace)
    measure("first onboard", base_workspace, *onboard_arguments, EXAMPLE)
    if arguments.only in (None, "scenes"):
        create_workspace(large_workspace)
        with edit_params(Workspace(large_workspace)) as params:
            for split in ("train", "valid", "test"):
                params["presets"][arguments.preset]["simulate"][split] *= 10
        measure("first onboard, with ten times the scenes", large_workspace, *onboard_arguments, EXAMPLE)
    if arguments.only in (None, "catalog"):
        compare_catalog_sizes(base_workspace, 200, *onboard_arguments)
    if arguments.only in (None, "batch"):
        compare_batch_to_single_runs(base_workspace, arguments.designs, *onboard_arguments)


if __name__ == "__main__":
    main()
