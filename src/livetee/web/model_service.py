"""The models of the served print, and the available designs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from starlette.datastructures import UploadFile

from livetee.errors import LiveteeError
from livetee.media.designs import read_first_frame
from livetee.media.svg import rasterize_svg
from livetee.monitoring.feature_log import FeatureLog
from livetee.monitoring.prometheus_metrics import ServiceMetrics
from livetee.print_file import find_print_file
from livetee.resources import BUILT_IN_DESIGNS
from livetee.runtime.design import Design
from livetee.runtime.material import BASELINE_FILE, Artwork, trim_artwork
from livetee.tee import Tee, load
from livetee.web.thumbnails import THUMBNAIL_SIDE, encode_texture, encode_thumbnail
from livetee.web.uploads import save_design_upload
from livetee.workspace.champion_state import PromotionResult
from livetee.workspace.layout import Workspace, get_print_model_directory
from livetee.workspace.names import NAME_PATTERN

_read_built_in = cache(read_first_frame)  # rasterizing an SVG takes longer than a mock-up


class DesignNotFoundError(LiveteeError):
    pass


def _get_built_in_path(name: str) -> Path:
    if name not in BUILT_IN_DESIGNS:
        raise DesignNotFoundError(f"there is no design named {name[:60]!r}")
    return BUILT_IN_DESIGNS[name]


def _make_file_label(path: Path) -> str:
    """Valid UTF-8 that is never a print's name, and that does not disclose the directory."""
    return f"file:{path.name}".encode(errors="replace").decode()


class ModelService:
    def __init__(self, workspace: Workspace | None, print_: str) -> None:
        """`print_` is a print's name, or an image file, which is read once."""
        self.workspace, self.print_file = workspace, find_print_file(print_, workspace)
        self.print = _make_file_label(self.print_file) if self.print_file else print_
        self._directory = None if self.print_file else get_print_model_directory(workspace, print_)
        self._thread_pool = ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 4))
        self._load_tee = lru_cache(1)(lambda champion: self._create_served_tee(print_))
        self._get_cached_thumbnail = lru_cache(512)(self._draw_thumbnail)
        # A print file has no training data against which drift could be measured.
        feature_log = FeatureLog(workspace, print_) if workspace and not self.print_file else None
        self.metrics = ServiceMetrics(self._get_champion_versions, feature_log)
        self.current_tee  # noqa: B018 (fails at start-up if the models cannot be loaded)

    def _create_served_tee(self, print_: str) -> Tee:
        if self._directory:
            return Tee(self._directory, print_, self.workspace)
        return load(print_, self.workspace.root if self.workspace else None)

    def _get_print_version(self) -> int | None:
        return PromotionResult.read_file(self._directory).champion if self._directory else None

    @property
    def current_tee(self) -> Tee:
        """The print's current champion, reloaded after a promotion."""
        return self._load_tee(self._get_print_version())

    def read_print_upload(self, upload: UploadFile, upload_directory: Path) -> np.ndarray:
        return read_first_frame(save_design_upload(upload, upload_directory, "print"))

    def create_tee(self, print_pixels: np.ndarray) -> Tee:
        return load(print_pixels, self.workspace.root if self.workspace else None)

    def load_tee(self, print_upload: UploadFile | None, upload_directory: Path) -> Tee:
        """The Tee of an uploaded print, or else the served one. An upload is not cached between requests."""
        if print_upload is None:
            return self.current_tee
        return self.create_tee(self.read_print_upload(print_upload, upload_directory))

    async def run_in_worker[Result](self, job: Callable[..., Result], *arguments: Any) -> Result:
        """Runs `job` in a small thread pool, which bounds the memory used by decoded images."""
        return await asyncio.wrap_future(self._thread_pool.submit(job, *arguments))

    def _list_workspace_designs(self) -> list[str]:
        images = self.workspace.root.glob("designs/*.png") if self.workspace else ()
        return sorted(path.stem for path in images if NAME_PATTERN.fullmatch(path.stem))

    def _has_design(self, name: str) -> bool:
        return bool(
            self.workspace
            and NAME_PATTERN.fullmatch(name)
            and self.workspace.get_image_path("designs", name).is_file()
        )

    def get_promotion_result(self, name: str) -> PromotionResult:
        directory = self.current_tee.find_champion_directory(name)
        # A flat design's champion is for one named print.
        if directory and (not self.print_file or (directory / BASELINE_FILE).is_file()):
            return PromotionResult.read_file(directory)
        return PromotionResult()

    def _get_champion_versions(self) -> dict[tuple[str, str], int]:
        designs = {
            ("design", name): self.get_promotion_result(name).champion or 0
            for name in self._list_workspace_designs()
        }
        return {("print", self.print): self._get_print_version() or 0} | designs

    def list_design_names(self) -> list[str]:
        return list(dict.fromkeys([*self._list_workspace_designs(), *BUILT_IN_DESIGNS]))

    def _read_with_retry[Result](self, read: Callable[[], Result]) -> Result:
        """Calls `read`, with one retry, because a promotion may be replacing the champion's files."""
        with suppress(OSError, LiveteeError):
            return read()
        return read()

    def _read_named_image(self, name: str) -> np.ndarray:
        if self._has_design(name):
            return self._read_with_retry(lambda: self.current_tee.picture(name))
        return _read_built_in(_get_built_in_path(name))

    def load_named_design(self, tee: Tee, name: str, trim: bool = False) -> Design:
        """Loads a workspace or built-in design. `name` is never interpreted as a path."""
        if self._has_design(name):
            return self._read_with_retry(lambda: tee.design(name, trim))
        path = _get_built_in_path(name)  # only the served Tee lives long enough to cache a file
        return tee.design(path if tee is self.current_tee else _read_built_in(path), trim)

    def load_design_file(self, tee: Tee, file: Path, trim: bool = False) -> Design:
        """The result is not cached. An animation reads from `file` during playback."""
        return Design.from_file(file, tee.tracker.texture.aspect, tee.general_finisher, trim)

    def load_design(self, tee: Tee, source: UploadFile | str, upload_directory: Path, trim: bool) -> Design:
        if isinstance(source, str):
            return self.load_named_design(tee, source, trim)
        return self.load_design_file(tee, save_design_upload(source, upload_directory), trim)

    def load_design_image(self, source: UploadFile | str, upload_directory: Path) -> np.ndarray:
        """(H, W, 3 or 4) uint8 sRGB. The design's network is not loaded."""
        if isinstance(source, str):
            return self._read_named_image(source)
        return read_first_frame(save_design_upload(source, upload_directory))

    def load_artwork(self, source: UploadFile | str, upload_directory: Path, trim: bool) -> Artwork:
        """For a mock-up: with its material, if `source` names a design that has one."""
        if isinstance(source, str) and self._has_design(source):
            return self._read_with_retry(lambda: self.current_tee.load_artwork(source, trim))
        return trim_artwork(self.load_design_image(source, upload_directory), trim)

    def get_thumbnail(self, name: str) -> bytes:
        cache_key = None
        if self.workspace and self._has_design(name):
            cache_key = (
                self.workspace.get_image_path("designs", name).stat().st_mtime_ns,
                self.get_promotion_result(name).champion,
            )
        return self._get_cached_thumbnail(name, cache_key)

    def _draw_thumbnail(self, name: str, cache_key: object) -> bytes:
        if self._has_design(name):
            return encode_thumbnail(self._read_named_image(name))
        return encode_thumbnail(rasterize_svg(_get_built_in_path(name), THUMBNAIL_SIDE, False))

    def get_print_thumbnail(self) -> bytes:
        return encode_texture(self.current_tee.tracker.texture)
