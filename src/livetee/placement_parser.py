"""Parses the placement parameters of the command line and the HTTP API."""

from livetee.errors import LiveteeError
from livetee.geometry.placement import Placement

SCALE_HELP = "The design's size; at 1 it fits the print's rectangle."
OFFSET_HELP = "X,Y: move the design right and down, in the print's width and height."
ROTATE_HELP = "Rotate the design clockwise, in degrees."


def parse_placement(scale: float, offset: str, rotation: float) -> Placement:
    try:
        x, y = map(float, offset.split(","))
    except ValueError:
        raise LiveteeError(f"offset takes two numbers, X,Y, not {offset[:60]!r}") from None
    return Placement(scale, (x, y), rotation)
