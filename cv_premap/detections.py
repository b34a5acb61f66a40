"""What `detect` returns."""

from __future__ import annotations

from dataclasses import dataclass

from cv_premap.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects found in one image, best first."""

    boxes: Ints  # (n, 4): x, y, width, height
    scores: Floats  # (n,)

    def __len__(self) -> int:
        return len(self.scores)
