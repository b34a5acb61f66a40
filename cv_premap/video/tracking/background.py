"""The scene without its tracked objects, which tells when a track has slipped onto a post or a wall."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.changes import Changes

_UNKNOWN = -1000  # grey levels, from which every cell differs


class Background:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._means = np.full(changes.cells.shape, _UNKNOWN, np.float32)

    def learn(self, known: Iterable[Sequence[float]]) -> None:
        """Takes the latest frame, except around these boxes."""
        means = self._changes.means.copy()
        for box in known:
            cells = self._changes.cells_of(box, recipe.OWN_MARGIN)
            means[cells] = self._means[cells]
        self._means = means

    def forget(self, box: Sequence[float]) -> None:
        """An object was found here, which may have stood there all along."""
        self._means[self._changes.cells_of(box)] = _UNKNOWN

    def fills(self, box: Sequence[float]) -> bool:
        cells = self._changes.cells_of(box)
        differs = self._changes.differ(self._changes.means[cells], self._means[cells])
        return int(np.count_nonzero(differs)) < recipe.LEAST_FOREGROUND * differs.size
