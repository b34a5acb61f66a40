"""What every family's model and detector offer. Code outside a family's folder relies on nothing else."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

from cv_premap.arrays import Floats, Image, Ints, Size
from cv_premap.detections import Detections
from cv_premap.engine.grid import WindowGrid

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Scanner


@runtime_checkable
class Cascade(Protocol):
    """A checked, immutable model."""

    @property
    def feature_type(self) -> str: ...

    @property
    def window(self) -> Size: ...

    @property
    def stage_count(self) -> int: ...

    @property
    def grid(self) -> WindowGrid: ...

    def detector(self) -> Detector: ...


class Detector(Protocol):
    """A model that is ready to run. Any number of threads may share one."""

    @property
    def model(self) -> Cascade: ...

    @property
    def scanner(self) -> Scanner: ...

    def detect(
        self,
        image: Image,
        min_score: float | None = None,
        min_size: Size | None = None,
        max_size: Size | None = None,
    ) -> Detections: ...

    def multi_scale(
        self, image: Image, scale_factor: float, min_neighbors: int, min_size: Size, max_size: Size
    ) -> tuple[Ints, Ints, Floats]: ...
