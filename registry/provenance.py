"""Identifies, archives and compares the source code that trains a model."""

import subprocess
import zipfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from livetee.resources import PACKAGE_DIRECTORY
from livetee.utils.hashing import compute_listing_digest
from livetee.workspace.layout import Workspace
from livetee.workspace.stage_code import list_source_files


@cache
def list_archived_sources() -> dict[str, Path]:
    """By archive name, such as livetee/errors.py."""
    return {file.relative_to(PACKAGE_DIRECTORY.parent).as_posix(): file for file in list_source_files()}


def _run_git(directory: Path, *arguments: str) -> str:
    """Returns an empty string if git fails or is not installed."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(
            command, cwd=directory, capture_output=True, errors="replace", check=True
        ).stdout.strip()
    return ""


@cache
def get_code_version() -> dict[str, str]:
    """MLflow tags: the release, a hash of the installed source, and the commit of a checkout."""
    code_hash = compute_listing_digest(PACKAGE_DIRECTORY, list_archived_sources().values())
    tags = {"livetee_version": version("livetee"), "code_hash": code_hash}
    checkout = (PACKAGE_DIRECTORY / "__init__.py").resolve().parents[2]
    if (checkout / ".git").exists():
        tags["mlflow.source.git.commit"] = _run_git(checkout, "rev-parse", "HEAD")
    return tags


def get_workspace_version(workspace: Workspace) -> dict[str, str]:
    """MLflow tags: the workspace's commit, and whether its files differ from that commit."""
    return {
        "workspace_commit": _run_git(workspace.root, "rev-parse", "HEAD") or "none",
        "workspace_dirty": str(bool(_run_git(workspace.root, "status", "--porcelain"))).lower(),
    }


def write_source_archive(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, file in list_archived_sources().items():
            archive.write(file, name)


def list_changed_sources(archive_path: Path) -> list[str]:
    """The names of the files that differ between the installed package and a source archive."""
    installed = {name: file.read_bytes() for name, file in list_archived_sources().items()}
    with zipfile.ZipFile(archive_path) as archive:
        archived = {name: archive.read(name) for name in archive.namelist()}
    return sorted({name for name, _ in installed.items() ^ archived.items()})
