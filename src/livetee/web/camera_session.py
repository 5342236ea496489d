"""The state of one live connection: its print, design, placement and tracking."""

import io
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from starlette.datastructures import UploadFile

from livetee.geometry.placement import Placement
from livetee.media.image_open import open_image
from livetee.runtime.design import Design
from livetee.runtime.stream import Stream
from livetee.tee import Tee
from livetee.web.editor_layers import Reference
from livetee.web.limits import LIVE_FRAME, MB
from livetee.web.model_service import ModelService
from livetee.web.uploads import create_upload_directory, save_design_upload

JPEG_QUALITY = 88


class CameraSession:
    """Its methods run on worker threads, one at a time. A rejected setting leaves the previous one."""

    def __init__(self, service: ModelService) -> None:
        self._service, self._design_files, self._start_time = service, ExitStack(), time.monotonic()
        self._own_tee: Tee | None = None
        self._design_source: str | Path = service.list_design_names()[0]
        self._read_design_cached = lru_cache(1)(self._read_design)
        self._placement: Placement | None = None
        self._unplaced_design: Design | None = None
        self._stream: Stream | None = None

    def _get_tee(self) -> Tee:
        return self._own_tee or self._service.current_tee

    def _load_design(self, tee: Tee, source: str | Path) -> Design:
        """On the served print, a name is resolved on each call, so that a new champion is used at once."""
        if isinstance(source, str) and not self._own_tee:
            return self._service.load_named_design(tee, source)
        return self._read_design_cached(tee, source)

    def _read_design(self, tee: Tee, source: str | Path) -> Design:
        if isinstance(source, str):
            return self._service.load_named_design(tee, source)
        return self._service.load_design_file(tee, source)

    def select_design(self, design: UploadFile | str) -> None:
        with ExitStack() as files:
            directory = files.enter_context(create_upload_directory())
            source = design if isinstance(design, str) else save_design_upload(design, directory)
            self._load_design(self._get_tee(), source)
            self.close()
            self._design_source, self._design_files = source, files.pop_all()

    def select_print(self, upload: UploadFile | None) -> None:
        """None selects the server's print."""
        with create_upload_directory() as directory:
            self._own_tee = self._service.load_tee(upload, directory) if upload else None

    def set_placement(self, placement: Placement) -> None:
        self._placement = placement

    def close(self) -> None:
        """Closes an animated design before deleting it, because Windows cannot delete an open file."""
        if self._stream:
            self._stream.close()
        self._unplaced_design = None
        self._design_files.close()

    def _update_stream(self, tee: Tee) -> Stream:
        design, placement = self._load_design(tee, self._design_source), self._placement or Placement()
        if self._stream and self._stream.tracker is not tee.tracker:
            self._stream.close()
            self._stream = None
        if self._stream is None:
            self._stream = tee.stream(replace(design, placement=placement))
        elif design is not self._unplaced_design or placement != self._stream.design.placement:
            self._stream.switch(replace(design, placement=placement))
        self._unplaced_design = design
        return self._stream

    def process_frame(self, jpeg: bytes) -> tuple[bytes, dict[str, Any]]:
        """Returns the output JPEG and the fields of its report."""
        start_time = time.perf_counter()
        with open_image(io.BytesIO(jpeg), LIVE_FRAME.megapixels * MB, "the frame") as image:
            rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        tee, encoded = self._get_tee(), io.BytesIO()
        stream = self._update_stream(tee)
        output = stream(rgb, time.monotonic() - self._start_time)
        Image.fromarray(output).save(encoded, "JPEG", quality=JPEG_QUALITY)
        if not self._own_tee:
            self._service.metrics.record_frame("live", time.perf_counter() - start_time, stream.surfaces)
        report: dict[str, Any] = {"prints": len(stream.surfaces)}
        if self._placement and stream.surfaces:
            report["reference"] = Reference.from_surface(stream.surfaces[0], tee).model_dump()
        return encoded.getvalue(), report
