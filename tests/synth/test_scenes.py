import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livetee.errors import LiveteeError
from livetee.synth.blender_jobs import Shard
from livetee.synth.garments import GARMENTS, PRINT_SIDE
from livetee.synth.scenes import list_scene_files
from livetee.synth.simulations import Simulation
from livetee.tasks.render import render
from livetee.tasks.simulate import simulate
from livetee.utils.hashing import compute_digest


@settings(max_examples=10)
@given(st.sampled_from(list(GARMENTS)), st.integers(0, 10**6))
def test_cloth_coordinates_keep_the_prints_true_size(kind, seed):
    garment = GARMENTS[kind](np.random.default_rng(seed))
    uv, faces = garment.coordinates[:, :2], garment.cloth.faces
    print_faces = faces[
        ((np.abs(uv - 0.5).max(axis=1) < 0.5) & (garment.coordinates[:, 2] > 0))[faces].all(axis=1)
    ]
    for corner in (1, 3):
        flat, draped = (
            np.linalg.norm(points[print_faces[:, corner]] - points[print_faces[:, 0]], axis=1)
            for points in (uv * PRINT_SIDE, garment.cloth.vertices)
        )
        assert abs(np.median(draped / flat) - 1) < 0.03


def test_the_same_seed_gives_the_same_data(first_onboarding, empty):
    simulate(empty, "quick").run(empty.root)
    render(empty, "quick").run(empty.root)
    assert compute_digest(empty.get_simulation_directory("quick")) == compute_digest(
        first_onboarding[0].get_simulation_directory("quick")
    )
    assert compute_digest(empty.get_scene_directory("quick")) == compute_digest(
        first_onboarding[0].get_scene_directory("quick")
    )


def test_simulated_cloth_moves_and_each_simulation_differs(first_onboarding):
    directory = first_onboarding[0].get_simulation_directory("quick")
    simulations = [
        Simulation.read_npz(path)
        for split in ("train", "test")
        for path in list_scene_files(directory, split)
    ]
    assert len({simulation.content_hash for simulation in simulations}) == 4
    for simulation in simulations:
        assert 0.002 < np.linalg.norm(simulation.poses[-1] - simulation.poses[0], axis=1).mean() < 0.3


def test_a_blender_failure_is_one_line_and_leaves_no_files(tmp_path):
    job = {
        "simulation": tmp_path / "gone.npz",
        "seed": [0],
        "size": 64,
        "samples": 1,
        "output": tmp_path / "a",
    }
    with pytest.raises(LiveteeError, match=r"^Blender failed: .*gone\.npz'$"):
        Shard("scene", [job]).run(tmp_path, {"TMPDIR": str(tmp_path)})
    assert not list(tmp_path.iterdir())
