"""The landmarks of a shirt, seen from the front."""

from enum import IntEnum


class Landmark(IntEnum):
    """The value is the row in an array of landmarks. Left and right are the viewer's."""

    NECK = 0  # the collar's lowest point
    CHEST = 1  # the middle of the front, level with the armpits
    LEFT_SHOULDER = 2
    RIGHT_SHOULDER = 3
    LEFT_ARMPIT = 4
    RIGHT_ARMPIT = 5
    LEFT_HEM = 6
    RIGHT_HEM = 7


MIRRORED_ORDER = [0, 1, 3, 2, 5, 4, 7, 6]  # of the rows, after a horizontal flip
