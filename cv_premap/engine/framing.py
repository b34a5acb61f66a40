"""Square boxes, for scripts that were written for OpenCV's face cascades and count on their framing."""

from __future__ import annotations

from typing import NamedTuple

from cv_premap.boxes import centred
from cv_premap.detections import Detections
from cv_premap.engine.sizes import SizeLimits


class SquareFraming(NamedTuple):
    """How a square lies on an object's own box, in lengths of that box's longer side."""

    side: float
    drop: float = 0.0  # of its centre

    def of(self, found: Detections) -> Detections:
        corners, sizes = found.boxes[:, :2], found.boxes[:, 2:]
        longer = sizes.max(axis=1, keepdims=True)
        return found.replace(
            boxes=centred(corners + sizes / 2 + longer * (0, self.drop), longer * (self.side, self.side))
        )

    def own_limits(self, limits: SizeLimits, usual_size: tuple[float, float]) -> SizeLimits:
        """The limits on an object of the usual shape that these limits on its square amount to."""
        width, height = (side / (self.side * max(usual_size)) for side in usual_size)
        least, most = max(limits.least), min(limits.most)
        return SizeLimits((least * width, least * height), (most * width, most * height))
