"""Resumes an interrupted training run with bit-identical results."""

import io
import os
from itertools import count
from pathlib import Path
from typing import Any

import torch
from fastai.learner import Learner

from livetee.models.device import select_device
from livetee.utils.atomic_write import write_atomically
from livetee.utils.determinism import CHECKPOINTS_VARIABLE

_PHASE_COUNTER = count()


def _list_stateful_objects(learner: Learner) -> list[Any]:
    """The model, and the modules and optimizers that callbacks list in `stateful`."""
    return [learner.model, *(part for callback in learner.cbs for part in vars(callback).get("stateful", ()))]


class Checkpoint:
    """The resume state of one phase. Phases run in a fixed order, so a counter names their files."""

    def __init__(self) -> None:
        directory = os.environ.get(CHECKPOINTS_VARIABLE)
        self._file = Path(directory, f"phase-{next(_PHASE_COUNTER)}.pt") if directory else None

    def save_state(self, learner: Learner, progress: Any) -> None:
        if self._file:
            state_dicts, buffer = (
                [part.state_dict() for part in _list_stateful_objects(learner)],
                io.BytesIO(),
            )
            torch.save(
                [state_dicts, learner.opt.state_dict()["state"], torch.get_rng_state(), progress], buffer
            )
            with write_atomically(self._file) as temporary_path:
                temporary_path.write_bytes(
                    buffer.getbuffer()
                )  # torch.save does not report a full disk as such

    def restore_state(self, learner: Learner) -> Any:
        """Returns the `progress` that was saved, or None."""
        if not (self._file and self._file.exists()):
            return None
        state_dicts, optimizer_state, rng_state, progress = torch.load(
            self._file, select_device(), weights_only=True
        )
        for part, state in zip(_list_stateful_objects(learner), state_dicts, strict=True):
            part.load_state_dict(state)
        learner.opt.load_state_dict(learner.opt.state_dict() | {"state": optimizer_state})
        torch.set_rng_state(rng_state.cpu())
        return progress
