"""What every family's model and detector offer. Code outside a family's folder relies on nothing else."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from cv_premap.arrays import Floats, Image, Ints, Size
from cv_premap.detections import Detections
from cv_premap.engine.grid import WindowGrid
from cv_premap.engine.sizes import SizeLimits
from cv_premap.families.description import Section, Shape
from cv_premap.families.metadata import Options

if TYPE_CHECKING:
    from cv_premap.engine.places import Places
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

    @property
    def names(self) -> tuple[str, ...]:
        """The classes, which the labels of detections index."""

    @property
    def options(self) -> Options:
        """The keywords of `train` that made the model, read-only. Empty if its file does not say."""

    @property
    def min_score(self) -> float:
        """The threshold that `detect` uses by default."""

    def detector(self) -> Detector: ...

    def thorough(self) -> Cascade:
        """The same model, set to miss fewer objects in up to about twice the time, if it can be."""

    def file_tree(self, old_format: bool = False) -> dict[str, Any]:
        """What `write_storage` saves. Raises InputError if OpenCV's old format cannot hold the model."""

    def description(self) -> Iterable[Section]:
        """What `cv-premap inspect` prints."""

    def feature_shapes(self) -> Iterable[tuple[int, list[Shape]]]:
        """The stage and the regions of each feature, in the order of use."""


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

    def detect_at(self, image: Image, places: Places, min_score: float, limits: SizeLimits) -> Detections:
        """The objects at these places, best first, at a cost that follows their area. Boxes may be floats."""

    def follow(self, image: Image, boxes: Floats, min_score: float, limits: SizeLimits) -> Detections:
        """The objects that are about where these boxes are, in no order.

        Some may be given twice, or have outgrown the limits.
        """

    def multi_scale(
        self, image: Image, scale_factor: float, min_neighbors: int, min_size: Size, max_size: Size
    ) -> tuple[Ints, Ints, Floats]: ...
