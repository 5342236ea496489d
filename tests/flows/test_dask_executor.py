import shutil

from processes import free_port

from livetee.registry.snapshot import read_data_hashes
from livetee.workspace.layout import LOCK_FILE


def test_a_cluster_that_loses_a_worker_makes_the_same_bytes(first_onboarding, empty, start_command, tmp_path):
    local, address = first_onboarding[0], f"tcp://127.0.0.1:{free_port()}"
    dashboard_options = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start_command("dask", "scheduler", "--host", address, *dashboard_options)
    workers = []
    for name in ("one", "two"):
        (directory := tmp_path / name).mkdir()
        options = ("--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", "--local-directory", directory)
        workers.append(start_command("dask", "worker", address, *options, *dashboard_options, cwd=directory))
    for worker in workers:
        worker.wait_until(lambda worker=worker: "Registered to" in worker.output)

    shutil.copy(local.get_image_path("designs", "waves"), tmp_path)
    onboard = ("livetee", "onboard", tmp_path / "waves.png", "--preset", "quick", "--recipe", "perceptual")
    process = start_command(*onboard, cwd=empty.root, DASK_SCHEDULER_ADDRESS=address)
    killed_worker, remaining_worker = process.wait_until(
        lambda: next(
            (pair for pair in (workers, workers[::-1]) if pair[0].has_child_command("blender scene")), None
        )
    )
    killed_worker.kill_parent_only()
    process.wait_until(lambda: remaining_worker.has_child_command("stage train_design"))
    assert process.wait() == 0, process.output

    local_hashes, cluster_hashes = (
        read_data_hashes(local.root / LOCK_FILE),
        read_data_hashes(empty.root / LOCK_FILE),
    )
    for path in (
        "data/simulations/quick",
        "data/scenes/quick",
        "data/pairs/waves",
        "models/designs/waves/export",
    ):
        assert local_hashes[path] == cluster_hashes[path], path
