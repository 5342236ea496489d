"""Progress bars with the remaining time."""

import os
import sys
from typing import Any

from tqdm import tqdm

from livetee.utils.events import EVENT_FILE_VARIABLE, ProgressUpdated, emit_event


class _ProgressBar(tqdm):
    """Emits an event at each redraw."""

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if msg is None and self.total:
            state = self.format_dict
            rate = state["rate"] or (state["elapsed"] and (self.n - state["initial"]) / state["elapsed"])
            remaining_seconds = (self.total - self.n) / rate if rate else None
            emit_event(ProgressUpdated(self.desc.strip(), self.n / self.total, remaining_seconds))
        return super().display(msg, pos)


def create_progress_bar(label: str, total: int | None, initial: int = 0) -> tqdm:
    """Redraws every 0.3 s on a terminal, every 2 s for a reader of events, and every 30 s in a log."""
    return _ProgressBar(
        desc=f"  {label}",
        total=total,
        initial=initial,
        mininterval=0.3 if sys.stderr.isatty() else 2 if EVENT_FILE_VARIABLE in os.environ else 30,
        maxinterval=60,
        delay=1,
        smoothing=0.05,
        bar_format="{desc} {percentage:3.0f}% |{bar:24}| {elapsed} gone, {remaining} left" if total else None,
    )
