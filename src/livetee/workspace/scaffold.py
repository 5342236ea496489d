"""Creates a workspace."""

import shutil
import subprocess
from pathlib import Path

from livetee.errors import LiveteeError
from livetee.workspace.layout import FORMAT, MARKER

TEMPLATE = Path(__file__).parents[1] / "template"  # the checkout's own dvc.yaml and params.yaml
CATALOG_SECTIONS = (
    "dedicated_prints designs drift_references encoders garment_networks listings locator_studies mockups "
    "prints trackers tuned_prints"
)
GENERATED_FILES = {
    "catalog.yaml": "".join(f"{name}: {{}}\n" for name in CATALOG_SECTIONS.split())
    + "latent_sets: []\nscene_sets: []\nshipped: ''\nshipped_tracker: ''\n",
    ".gitignore": "/.livetee/\n/champions/\n/data/\n/listings/\n/models/\n/reports/\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    MARKER: f"# Marks this directory as a livetee workspace.\nformat = {FORMAT}\n",
}


def create_workspace(directory: Path) -> None:
    """`directory` may hold other files. Running this on a workspace changes nothing."""
    if (directory / MARKER).exists():
        return
    files = {name: (TEMPLATE / name).read_text() for name in ("dvc.yaml", "params.yaml")} | GENERATED_FILES
    if conflicts := [name for name in files if name != ".gitignore" and (directory / name).exists()]:
        raise LiveteeError(f"{directory} already has a {conflicts[0]}; choose another directory")
    if not shutil.which("git"):
        raise LiveteeError("a workspace needs git; install it and run this again")
    for name in (".dvc", "designs", "prints"):
        (directory / name).mkdir(parents=True, exist_ok=True)
    if subprocess.run(["git", "init", "--quiet"], cwd=directory, capture_output=True).returncode:
        raise LiveteeError(f"`git init` failed in {directory}")
    for name, text in files.items():
        with (directory / name).open("a") as file:  # appends to an existing .gitignore
            file.write("\n" * (file.tell() > 0) + text)
