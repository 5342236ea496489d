"""Outputs for live frames: a preview window and a virtual camera."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from livetee.errors import LiveteeError

FrameSink = Callable[[np.ndarray], None]
CAMERA_DRIVER_HINT = (
    "install v4l2loopback-dkms, then run `sudo modprobe v4l2loopback exclusive_caps=1 card_label=livetee`"
    if sys.platform == "linux"
    else "install OBS Studio, start its virtual camera once, then stop it and close OBS"
)


@contextmanager
def open_virtual_camera(width: int, height: int) -> Iterator[FrameSink]:
    import pyvirtualcam

    try:
        camera = pyvirtualcam.Camera(width, height, fps=30)
    except RuntimeError:
        raise LiveteeError(f"there is no free virtual camera: {CAMERA_DRIVER_HINT}") from None
    with camera:
        yield lambda rgb: camera.send(cv2.resize(rgb, (width, height)))


@contextmanager
def open_preview(width: int, height: int, on_command: Callable[[str], None]) -> Iterator[FrameSink]:
    """Opens a window. Key presses call `on_command` with a digit, 'next', 'previous' or 'quit'."""
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # suppresses Wayland's error message
    import pygame

    key_commands = {"right": "next", "space": "next", "left": "previous", "q": "quit", "escape": "quit"}
    key_commands |= {digit: digit for digit in "123456789"}

    def show_frame(rgb: np.ndarray) -> None:
        window.blit(pygame.image.frombuffer(np.ascontiguousarray(rgb).data, rgb.shape[1::-1], "RGB"))
        pygame.display.flip()
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                on_command("quit")
            elif event.type == pygame.KEYDOWN and pygame.key.name(event.key) in key_commands:
                on_command(key_commands[pygame.key.name(event.key)])

    try:
        pygame.display.init()
        if pygame.display.get_driver() == "offscreen":  # SDL's fallback without a display
            raise pygame.error("there is no display")
        window = pygame.display.set_mode((width, height), pygame.SCALED | pygame.RESIZABLE)
        pygame.display.set_caption("livetee")
        yield show_frame
    except pygame.error as error:
        raise LiveteeError(f"cannot show a preview ({error}): use a desktop, or --virtual-camera") from None
    finally:
        pygame.display.quit()
