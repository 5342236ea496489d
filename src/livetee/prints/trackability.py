"""Scores how well an image can be tracked as a print."""

from dataclasses import dataclass

import cv2
import numpy as np

SIDE, PATCH = 112, 28  # pixels; about the tracker's resolution
MIN_SCORE, WARNING_SCORE = 0.3, 0.6


@dataclass(frozen=True)
class PrintScore:
    detail: float  # fraction of the area with edges in more than one direction
    uniqueness: float  # fraction of textured patches that match no other patch at any 90-degree rotation

    def describe_weakness(self, limit: float) -> str | None:
        if self.detail < limit:
            return (
                f"too plain: {self.detail:.0%} of its area has texture, "
                f"and {WARNING_SCORE:.0%} is recommended"
            )
        if self.uniqueness < limit:
            return (
                f"too repetitive: {self.uniqueness:.0%} of its patches are unique, "
                f"and {WARNING_SCORE:.0%} is recommended"
            )
        return None


def score_print(rgb: np.ndarray) -> PrintScore:
    small: np.ndarray = cv2.resize(rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    gray = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    detail = cv2.cornerMinEigenVal(gray, blockSize=PATCH // 2) > 2e-4

    small = cv2.GaussianBlur(small, (0, 0), 0.8)
    unique = []
    for top in range(0, SIDE - PATCH + 1, PATCH // 2):
        for left in range(0, SIDE - PATCH + 1, PATCH // 2):
            patch = small[top : top + PATCH, left : left + PATCH]
            if patch.std(axis=(0, 1)).max() > 0.01:
                matches = [
                    cv2.matchTemplate(small, np.rot90(patch, k).copy(), cv2.TM_CCOEFF_NORMED)
                    for k in range(4)
                ]
                matches[0][max(0, top - 4) : top + 5, max(0, left - 4) : left + 5] = 0
                unique.append(np.max(matches) < 0.93)
    return PrintScore(float(detail.mean()), float(np.mean(unique)) if unique else 0.0)
