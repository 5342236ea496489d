"""Packs and extracts the workspace that livetee 0.4.0 wrote.

The archive is a Zstandard delta against that release's weights, which are read from the git history.
"""

import io
import subprocess
import sys
import tarfile
from compression import zstd
from pathlib import Path

RELEASE_COMMIT = "6d612b8"
ARCHIVE = Path(__file__).with_name("workspace-0.4.0.tar.zst")
WEIGHT_FILES = [
    f"weights/{network}.{suffix}"
    for network in ("locator", "tracker", "finisher")
    for suffix in ("onnx", "safetensors")
] + ["weights/print.png", "mockup_weights/finisher.onnx"]
WINDOW_LOG = 27


def read_released_weights():
    blobs = [f"{RELEASE_COMMIT}:src/livetee/{name}" for name in WEIGHT_FILES]
    content = subprocess.run(["git", "show", *blobs], cwd=ARCHIVE.parent, stdout=subprocess.PIPE, check=True)
    return zstd.ZstdDict(content.stdout, is_raw=True).as_prefix


def extract_archive(output_directory):
    content = zstd.decompress(ARCHIVE.read_bytes(), read_released_weights())
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(output_directory)


def pack_archive(directory):
    """Leaves out the Data Docs (4 MB of static assets a suite), git's sample hooks and Prefect's history."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.add(
            directory,
            ".",
            filter=lambda file: None if file.name.endswith(("/docs", "/hooks", "/prefect")) else file,
        )
    options = {
        zstd.CompressionParameter.compression_level: 19,
        zstd.CompressionParameter.window_log: WINDOW_LOG,
        zstd.CompressionParameter.enable_long_distance_matching: True,
    }
    ARCHIVE.write_bytes(zstd.compress(content.getvalue(), options=options, zstd_dict=read_released_weights()))


if __name__ == "__main__":
    pack_archive(sys.argv[1])
