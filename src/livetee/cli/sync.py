"""`livetee sync`."""

import os
import sys
import threading
from typing import Annotated

import typer

from livetee.cli.onboard import apply_champion_aliases, open_pipeline_workspace
from livetee.errors import LiveteeError, print_error
from livetee.orchestration.alias_follower import ALIAS_POLL_SECONDS
from livetee.utils.shutdown import install_signal_handlers
from livetee.workspace.layout import Workspace


def _poll_aliases_until_eof(workspace: Workspace) -> None:
    reader = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
    reader.start()
    last_message = ""
    while reader.is_alive():
        try:
            if any(workspace.root.glob("champions/*/*.json")):  # otherwise MLflow need not be loaded
                apply_champion_aliases(workspace)
            last_message = ""
        except (LiveteeError, OSError) as error:
            if last_message != (last_message := str(error)):
                print_error(f"cannot read the champion aliases: {error}")
        reader.join(ALIAS_POLL_SECONDS)


def sync_workspace(until_eof: Annotated[bool, typer.Option("--until-eof", hidden=True)] = False) -> None:
    """Install the champions that MLflow's aliases name, and tell DVC which code and weights are installed."""
    if until_eof:
        install_signal_handlers()
        _poll_aliases_until_eof(Workspace.require_enclosing())
        return
    from livetee.workspace.lock import lock_workspace
    from livetee.workspace.stage_code import update_code_file
    from livetee.workspace.transaction import update_derived_catalog_fields

    with lock_workspace(workspace := open_pipeline_workspace(), needs_free_space=False):
        update_code_file(workspace)
        update_derived_catalog_fields(workspace)
        apply_champion_aliases(workspace)
    print("The champions and code.yaml are current.")
