"""The contact sheet of a batch of mock-ups."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from livetee.geometry.transforms import downsample_image
from livetee.media.image_io import write_photo

CELL_SIDE, CAPTION_HEIGHT, FONT_SIZE = 320, 26, 13
MAX_SHEET_SIDE = 8000


class MockupSheet:
    def __init__(self, max_count: int) -> None:
        """The cells shrink if `max_count` of them would exceed MAX_SHEET_SIDE."""
        self._side = int(np.clip(MAX_SHEET_SIDE / math.sqrt(max_count) - CAPTION_HEIGHT, 48, CELL_SIDE))
        self._cells: list[Image.Image] = []

    def add_image(self, rgb: np.ndarray, caption: str) -> None:
        scale = (self._side - 8) / max(rgb.shape[:2])
        width, height = (max(1, round(length * scale)) for length in rgb.shape[1::-1])
        cell = Image.new("RGB", (self._side, self._side + CAPTION_HEIGHT), "white")
        corner = (self._side - width) // 2, (self._side - height) // 2
        cell.paste(Image.fromarray(downsample_image(rgb, (width, height))), corner)
        draw, caption = ImageDraw.Draw(cell), " ".join(caption.split())
        font_size = min(
            FONT_SIZE, FONT_SIZE * self._side / (draw.textlength(caption, font_size=FONT_SIZE) + 8)
        )
        position = self._side / 2, self._side + CAPTION_HEIGHT / 3
        draw.text(position, caption, "black", anchor="mm", font_size=max(int(font_size), 6))
        self._cells.append(cell)

    def write_file(self, path: Path, group_size: int) -> None:
        """The grid is about square. Its rows hold whole groups of `group_size` images, if they fit."""
        column_count = math.ceil(math.sqrt(len(self._cells)))
        if group_size <= 2 * column_count:
            column_count = group_size * max(round(column_count / group_size), 1)
        width, height = self._cells[0].size
        sheet = Image.new(
            "RGB", (column_count * width, -(-len(self._cells) // column_count) * height), "white"
        )
        for index, cell in enumerate(self._cells):
            sheet.paste(cell, (index % column_count * width, index // column_count * height))
        write_photo(path, np.asarray(sheet))

    def __len__(self) -> int:
        return len(self._cells)
