"""Decodes an untrusted SVG, PDF or JPEG XL in a subprocess, because their cost is not known in advance.

As a module: `python -m livetee.media.sandbox INPUT OUTPUT.png SECONDS` prints its warnings and error.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from livetee.errors import InputTooLargeError, LiveteeError, collect_warnings, report_warning
from livetee.media.formats import SVG_SUFFIXES, VECTOR_SIDE

MAX_MEMORY_BYTES = 2**30
WALL_TIME_FACTOR = 5


def convert_to_png(source: Path, output: Path, timeout_seconds: int) -> None:
    """`timeout_seconds` limits the processor time, so that a busy server refuses no more than an idle one."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "livetee.media.sandbox",
        str(source),
        str(output),
        str(timeout_seconds),
    ]
    timeout_error = InputTooLargeError(
        f"{source} takes more than {timeout_seconds} s to draw; export it as PNG"
    )
    single_thread = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}  # thread stacks use memory
    try:
        # A killed subprocess cannot delete its temporary files, so this process owns their directory.
        with tempfile.TemporaryDirectory(prefix="livetee-sandbox-") as temporary_directory:
            environment = os.environ | single_thread | {"TMPDIR": temporary_directory}
            process = subprocess.run(
                command, env=environment, capture_output=True, timeout=WALL_TIME_FACTOR * timeout_seconds
            )
    except subprocess.TimeoutExpired:
        raise timeout_error from None
    if sys.platform != "win32" and process.returncode == -signal.SIGXCPU:
        raise timeout_error
    if process.returncode:
        raise LiveteeError(f"cannot draw {source}: it is too complex; export it as PNG")
    result = json.loads(process.stdout.splitlines()[-1])
    for message in result["warnings"]:
        report_warning(message)
    if result["error"]:
        raise LiveteeError(result["error"])


def _write_png(source: Path, output: Path) -> None:
    """An SVG needs neither NumPy nor OpenCV, whose imports take as long as drawing it."""
    if source.suffix.lower() in SVG_SUFFIXES:
        from livetee.media.svg import convert_svg_to_png

        output.write_bytes(convert_svg_to_png(source, VECTOR_SIDE, allow_links=False))
    else:
        from livetee.media.designs import read_still
        from livetee.media.image_io import write_photo

        write_photo(output, read_still(source))


def _run_conversion(source: Path, output: Path, timeout_seconds: int) -> None:
    with suppress(ImportError, ValueError):  # Windows and macOS have no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (timeout_seconds, timeout_seconds + 1))
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    error_message = None
    with collect_warnings() as warnings:
        try:
            _write_png(source, output)
        except LiveteeError as error:
            error_message = str(error)
    print(json.dumps({"warnings": warnings, "error": error_message}))


if __name__ == "__main__":
    _run_conversion(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
