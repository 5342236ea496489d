"""Copies the base print's shipped models to where DVC can depend on them."""

import shutil

from livetee.model_kinds import ModelKind
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY
from livetee.workspace.layout import Workspace


def unpack_base(workspace: Workspace, name: str) -> None:
    shutil.copytree(
        BUNDLED_WEIGHTS_DIRECTORY,
        workspace.get_champion_directory(ModelKind.PRINT, name),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
