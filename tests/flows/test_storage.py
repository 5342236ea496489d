import hashlib
import subprocess

import httpx
import numpy as np
import pytest
from processes import free_port, is_responding, list_executed_stages, list_versions

import livetee
from livetee.utils.hashing import compute_digest
from livetee.workspace.layout import Workspace

ONBOARD = ("onboard", "designs/waves.png", "--preset", "quick")


def run_git(workspace, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=workspace.root, text=True)


def start_seaweedfs(start_command, directory):
    """An S3 server with the bucket `shop`, and its address."""
    directory.mkdir()
    ports = {
        f"{name}.port{kind}": free_port()
        for name in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = [f"-{name}={port}" for name, port in ports.items()]
    options += [
        "-ip=127.0.0.1",
        "-s3",
        "-s3.port.iceberg=0",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=20",
    ]
    server = start_command(
        "weed",
        "server",
        f"-dir={directory}",
        *options,
        AWS_ACCESS_KEY_ID="key",
        AWS_SECRET_ACCESS_KEY="secret",
    )
    server.wait_until(lambda: is_responding(address := f"http://127.0.0.1:{ports['s3.port']}") and address)
    httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/shop/", trust_env=False).raise_for_status()
    return server, f"http://127.0.0.1:{ports['s3.port']}"


@pytest.mark.parametrize("remote", ["directory", "s3"])
def test_a_clone_and_a_pull_skip_all_rendering(
    onboarded_workspace, run, start_command, tmp_path, monkeypatch, make_test_frame, remote
):
    def run_dvc(*arguments):
        assert run(*arguments, program="dvc", cwd=onboarded_workspace.root).returncode == 0

    if remote == "s3":
        server, address = start_seaweedfs(start_command, tmp_path / "s3")
        for name, value in {
            "ACCESS_KEY_ID": "key",
            "SECRET_ACCESS_KEY": "secret",
            "EC2_METADATA_DISABLED": "true",
        }.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        run_dvc("remote", "add", "--default", "store", "s3://shop/data")
        run_dvc("remote", "modify", "store", "endpointurl", address)
    else:
        run_dvc("remote", "add", "--default", "store", tmp_path / "store")
    run_git(onboarded_workspace, "add", "--all")
    run_git(onboarded_workspace, "commit", "--message", "Onboard waves")
    (onboarded_workspace.root / "notes.txt").write_text("mine")
    result = run("push", cwd=onboarded_workspace.root)
    assert result.returncode == 0, result.stderr
    assert run_git(onboarded_workspace, "status", "--short") == "?? notes.txt\n"
    assert len(run_git(onboarded_workspace, "log", "--oneline").splitlines()) == 1

    run_git(onboarded_workspace, "clone", "--quiet", ".", tmp_path / "clone")
    clone, frame = Workspace(tmp_path / "clone"), make_test_frame()[0]
    result = run("pull", cwd=clone.root)
    assert result.returncode == 0, result.stderr
    assert np.array_equal(
        *(
            livetee.load(workspace=workspace.root).apply(frame, "waves")
            for workspace in (clone, onboarded_workspace)
        )
    )
    if remote == "directory":
        assert list_executed_stages(run(*ONBOARD, cwd=clone.root)) == ["register design"]
        assert [version["aliases"] for version in list_versions(run, clone)] == [["champion"]]
        return
    server.kill()
    before = compute_digest(clone.root / "data"), compute_digest(clone.root / ".dvc" / "cache")
    result = run("push", cwd=clone.root)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("livetee: cannot push to the remote 'store'")
    assert before == (compute_digest(clone.root / "data"), compute_digest(clone.root / ".dvc" / "cache"))


def test_a_push_repairs_the_remote_or_fails(onboarded_workspace, run, tmp_path, webhook_messages):
    root = onboarded_workspace.root
    assert (
        run("remote", "add", "--default", "store", tmp_path / "store", program="dvc", cwd=root).returncode
        == 0
    )
    digest = hashlib.md5((root / "data/scenes/quick/train-000-00.npz").read_bytes()).hexdigest()
    cached, uploaded = (
        path / "files/md5" / digest[:2] / digest[2:] for path in (root / ".dvc/cache", tmp_path / "store")
    )
    cached.rename(tmp_path / "object")
    result = run("push", cwd=root)
    assert result.returncode == 1 and "incomplete, because files of data/scenes/quick are" in result.stderr
    assert "data/scenes/quick" in webhook_messages[0]["cause"]

    assert run("commit", "data/scenes/quick", program="dvc", cwd=root).returncode == 0
    assert run("push", cwd=root).stdout.startswith(
        "Pushed 2 files"
    )  # the object, and its directory's listing
    uploaded.unlink()
    assert run("push", cwd=root).stdout.startswith("Pushed 1 files") and uploaded.exists()


def test_a_checkout_does_not_undo_a_rollback(onboarded_workspace, run):
    assert run("models", "rollback", "waves", cwd=onboarded_workspace.root).returncode == 0
    assert run("checkout", program="dvc", cwd=onboarded_workspace.root).returncode == 0
    assert not list(onboarded_workspace.get_champion_directory("designs", "waves").glob("*"))
