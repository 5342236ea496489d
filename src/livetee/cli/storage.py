"""`livetee push`, `pull`, `remove` and `clean`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from livetee.cli.onboard import apply_champion_aliases, open_pipeline_workspace
from livetee.errors import LiveteeError
from livetee.workspace.layout import Workspace


@contextmanager
def _open_locked_workspace(needs_free_space: bool = False) -> Iterator[Workspace]:
    from livetee.workspace.lock import lock_workspace

    with lock_workspace(workspace := open_pipeline_workspace(), needs_free_space):
        yield workspace


def push_workspace() -> None:
    """Copy the data and models, and every version's data, to the DVC remote, and verify that it has them."""
    from livetee.orchestration.dvc_storage import push_data
    from livetee.orchestration.webhook import post_failure

    with _open_locked_workspace() as workspace:
        try:
            apply_champion_aliases(workspace)
            file_count = push_data(workspace)
        except LiveteeError as error:
            post_failure("push", str(error))
            raise
    print(f"Pushed {file_count} files. A clone finds them once you have committed dvc.lock with git.")


def pull_workspace() -> None:
    """Fetch the data and models that dvc.lock names from the DVC remote."""
    from livetee.workspace.dvc_adapter import pull_outputs

    with _open_locked_workspace(needs_free_space=True) as workspace:
        print(f"Fetched {pull_outputs(workspace.root)} files.")


def remove_entries(
    names: Annotated[
        list[str],
        typer.Argument(metavar="NAME...", help="NAME, design.NAME, design.NAME.PRINT or print.NAME."),
    ],
    is_confirmed: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
) -> None:
    """Remove designs or prints, with their models and all their versions."""
    from livetee.orchestration.removal import apply_removal, plan_removal

    with _open_locked_workspace() as workspace:
        for name in names:
            removal = plan_removal(workspace, name)
            if (
                not is_confirmed
                and sys.stdin.isatty()
                and not typer.confirm(f"Remove {removal}, with all versions?")
            ):
                raise typer.Exit(1)
            backup_directory = apply_removal(workspace, removal)
            print(
                f"Removed {removal}."
                + (f" The image is now in {backup_directory}." if backup_directory else "")
            )
    print("To free the cached data, run: livetee clean")


def clean_workspace() -> None:
    """Remove cached data that no version, git commit or current stage needs."""
    from livetee.orchestration.dvc_storage import clean_cache

    with _open_locked_workspace() as workspace:
        apply_champion_aliases(workspace)
        print(f"Freed {clean_cache(workspace) / 1e6:.0f} MB.")
