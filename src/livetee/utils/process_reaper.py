"""Kills a process's descendants when it exits, even by SIGKILL. Run as a script, this is the reaper."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from functools import cache

import psutil


@cache
def start_process_reaper() -> dict[str, str]:
    """Returns an environment variable. Every process that has it is killed when this process exits."""
    marker = f"LIVETEE_OWNER_{uuid.uuid4().hex}"
    read_end, _ = os.pipe()  # the other end stays open for as long as this process lives
    subprocess.Popen(
        [sys.executable, "-P", __file__, marker],
        stdin=read_end,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(read_end)
    return {marker: str(os.getpid())}


def _find_marked_processes(marker: str) -> list[psutil.Process]:
    return [
        process for process in psutil.process_iter(["environ"]) if marker in (process.info["environ"] or ())
    ]


if __name__ == "__main__":
    sys.stdin.read()  # returns when the owner's end of the pipe closes
    while processes := _find_marked_processes(sys.argv[1]):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
