"""Which family trains each feature type. A new family adds its folder, and one entry here."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from cv_premap.families.opencv.training import run as opencv
from cv_premap.families.premapped.training import run as premapped
from cv_premap.training.options import CLASSIC, PREMAPPED
from cv_premap.training.record import TrainingRecord
from cv_premap.training.steps import Request

RUNS: Mapping[str, Callable[[Request], TrainingRecord]] = {
    **dict.fromkeys(CLASSIC, opencv.train),
    **dict.fromkeys(PREMAPPED, premapped.train),
}
