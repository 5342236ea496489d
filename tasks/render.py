"""Renders with Cycles: scenes as layers, whole garments, a design's pairs, and a material's data."""

from livetee.model_kinds import ModelKind
from livetee.synth.blender_jobs import Plan
from livetee.synth.material_pairs import BAKED_FILE, CLIP_SPLIT, RELIEF_FILE
from livetee.synth.scenes import SPLITS, list_scene_files
from livetee.workspace.catalog import Catalog
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params

FLAT_SAMPLES = 4  # flat renders are large, and mipmaps average their noise


def render(workspace: Workspace, scene_set: str) -> Plan:
    params = Params.from_workspace(workspace)
    config = params.get_preset(scene_set).render
    calls = [
        {
            "simulation": simulation,
            "seed": [params.seed, 2, SPLITS.index(split), index, view],
            "size": config.size,
            "samples": config.samples,
            "output": workspace.get_scene_directory(scene_set) / f"{simulation.stem}-{view:02}.npz",
        }
        for split in SPLITS
        for index, simulation in enumerate(
            list_scene_files(workspace.get_simulation_directory(scene_set), split)
        )
        for view in range(config.views)
    ]
    return Plan.from_calls("rendering scenes", "scene", calls, 20, workspace.root)


def render_garments(workspace: Workspace, preset: str) -> Plan:
    params = Params.from_workspace(workspace)
    config = params.get_garment_configs(preset)[0]
    calls = [
        {
            "seed": [params.seed, 4, SPLITS.index(split), index],
            "size": config.size,
            "samples": config.samples,
            "output": workspace.get_garment_scene_directory(preset) / f"{split}-{index:04}.npz",
        }
        for split in SPLITS
        for index in range(getattr(config, split))
    ]
    return Plan.from_calls("rendering garments", "garment", calls, 50, workspace.root)


def render_pairs(workspace: Workspace, key: str) -> Plan:
    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).designs[key]
    config = params.get_preset(entry.preset).pairs
    simulations = list_scene_files(workspace.get_simulation_directory(entry.preset), "test")
    calls = [
        {
            "simulation": simulations[index % len(simulations)],
            "seed": [params.seed, 3, index],
            "size": config.size,
            "samples": config.samples,
            "print_file": workspace.get_champion_directory(ModelKind.PRINT, entry.print) / "print.png",
            "design_file": workspace.get_image_path(ModelKind.DESIGN, entry.design),
            "output": workspace.get_pair_directory(key) / f"test-{index:03}.npz",
        }
        for index in range(config.count)
    ]
    return Plan.from_calls("rendering pairs", "pair", calls, 2, workspace.root)


def render_material(workspace: Workspace, key: str) -> Plan:
    params, entry = Params.from_workspace(workspace), Catalog.from_workspace(workspace).designs[key]
    config, directory = params.get_material_configs(entry.preset)[0], workspace.get_material_directory(key)
    simulations = {
        split: list_scene_files(workspace.get_simulation_directory(entry.preset), split) for split in SPLITS
    }
    common = {
        "design_file": workspace.get_image_path(ModelKind.DESIGN, entry.design),
        "material": entry.material,
        "size": config.size,
        "samples": config.samples,
    }
    calls = [
        common
        | {
            "simulation": files[index % len(files)],
            "seed": [params.seed, 5, SPLITS.index(split), index],
            "output": directory / f"{split}-{index:03}.npz",
        }
        for split, files in simulations.items()
        for index in range(getattr(config, split))
    ]
    calls += [
        common
        | {
            "simulation": simulations["test"][0],
            "seed": [params.seed, 6],
            "clip_time": index / (config.clip - 1),
            "output": directory / f"{CLIP_SPLIT}-{index:03}.npz",
        }
        for index in range(config.clip)
    ]
    flat = common | {"size": config.texture, "samples": FLAT_SAMPLES}
    plans = [
        Plan.from_calls("", "bake_material", [flat | {"output": directory / BAKED_FILE}], 1, workspace.root),
        Plan.from_calls("", "bake_relief", [flat | {"output": directory / RELIEF_FILE}], 1, workspace.root),
        Plan.from_calls("", "material_pair", calls, 20, workspace.root),
    ]
    return Plan(f"rendering {entry.material}", [shard for plan in plans for shard in plan.shards])
