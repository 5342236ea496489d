"""One shard: `python -m livetee.synth.blender JOB '[{arguments}, ...]'`."""

import json
import os
import sys
from collections.abc import Callable

import cv2

from livetee.synth.blender.garment_renderer import render_garment
from livetee.synth.blender.material_renderer import bake_material, bake_relief, render_material_pair
from livetee.synth.blender.render import render_pair, render_scene
from livetee.synth.blender.simulate import simulate_cloth

JOBS: dict[str, Callable[..., None]] = {
    "simulate": simulate_cloth,
    "scene": render_scene,
    "pair": render_pair,
    "garment": render_garment,
    "material_pair": render_material_pair,
    "bake_material": bake_material,
    "bake_relief": bake_relief,
}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    for arguments in json.loads(sys.argv[2]):
        JOBS[sys.argv[1]](**arguments)
    os._exit(0)  # bpy can crash or hang in the interpreter's teardown
