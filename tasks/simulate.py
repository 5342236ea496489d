"""Simulates cloth in Blender. A simulation and all of its scenes belong to one split."""

from livetee.synth.blender_jobs import Plan
from livetee.synth.garments import GARMENTS
from livetee.synth.scenes import SPLITS
from livetee.workspace.layout import Workspace
from livetee.workspace.params import Params


def simulate(workspace: Workspace, scene_set: str) -> Plan:
    params, directory, garment_kinds = (
        Params.from_workspace(workspace),
        workspace.get_simulation_directory(scene_set),
        list(GARMENTS),
    )
    config = params.get_preset(scene_set).simulate
    calls = [
        {
            "kind": garment_kinds[index % len(garment_kinds)],
            "frames": config.frames,
            "seed": [params.seed, 1, SPLITS.index(split), index],
            "output": directory / f"{split}-{index:03}.npz",
        }
        for split in SPLITS
        for index in range(getattr(config, split))
    ]
    return Plan.from_calls("simulating cloth", "simulate", calls, 4, workspace.root)
