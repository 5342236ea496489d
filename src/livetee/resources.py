"""Paths of the bundled weights and designs."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parent
BUNDLED_WEIGHTS_DIRECTORY = PACKAGE_DIRECTORY / "weights"
BUNDLED_TEMPLATE_DIRECTORY = PACKAGE_DIRECTORY / "template_weights"
BUNDLED_MOCKUP_DIRECTORY = PACKAGE_DIRECTORY / "mockup_weights"
BUILT_IN_DESIGNS = {path.stem: path for path in sorted((PACKAGE_DIRECTORY / "gallery").glob("*.svg"))}
