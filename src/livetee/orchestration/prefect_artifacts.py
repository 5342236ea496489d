"""Artifacts for a flow run's page in Prefect."""

import base64
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from prefect.artifacts import create_image_artifact, create_markdown_artifact

from livetee.errors import LiveteeError
from livetee.workspace.stage_graph import Stage

MAX_IMAGE_SIDE = 1200  # pixels; images are stored in Prefect's database, so that any browser can show them


def publish_image(path: Path, description: str) -> None:
    with Image.open(path) as image:
        image.thumbnail((MAX_IMAGE_SIDE, 2 * MAX_IMAGE_SIDE))
        image.convert("RGB").save(encoded := io.BytesIO(), "JPEG", quality=85)
    create_image_artifact(
        f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}", None, description
    )


def publish_markdown(markdown: str, description: str) -> None:
    create_markdown_artifact(markdown, description=description)


@contextmanager
def publish_validation_report(root: Path, validations: list[Stage]) -> Iterator[None]:
    """Publishes the results of `validations` after the block, or the error that it raises."""
    try:
        yield
    except LiveteeError as error:
        publish_markdown(f"Stopped:\n\n    {' '.join(str(error).split())}", "Validation report")
        raise
    rows = ["| Suite | Rows | Checks, all passed |", "|---|---|---|"]
    for path in (path for stage in validations for path in stage.outputs if path.name == "passed.json"):
        suite, passed = path.parent.parent.name, json.loads((root / path).read_text())
        rows.append(f"| {suite} | {passed['rows']} | {'; '.join(passed['checks'])} |")
    publish_markdown("\n".join(rows), "Validation report")
