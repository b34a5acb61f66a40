"""cv2.CascadeClassifier's interface, for every kind of model."""

from __future__ import annotations

import os
import warnings
from typing import IO, TYPE_CHECKING, Any

import cv2
import numpy as np

from cv_premap.arrays import Floats, Ints, Size
from cv_premap.compat.cv2_arguments import (
    ASSERTION,
    NO_SIZE,
    NULL_POINTER,
    ArgumentTypeError,
    CascadeError,
    as_array,
    as_boxes,
    as_float,
    as_image,
    as_int,
    as_search,
    as_size,
    raises_cv2_errors,
)
from cv_premap.compat.stock import replacement_for_name, upgrade_advice
from cv_premap.detections import Detections
from cv_premap.engine.regions import as_region, detect_in_region, require_overlap
from cv_premap.errors import InputError
from cv_premap.families.files import detector_of, load_cascade, load_detector, save_cascade
from cv_premap.families.opencv.grouping import OPENCV_EPS, group_boxes
from cv_premap.families.protocol import Cascade
from cv_premap.storage.files import FilePath, Source, read_file_object

if TYPE_CHECKING:
    from cv_premap.families.protocol import Detector

# Accepted and ignored, as in OpenCV since version 3.
CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

ModelSource = Source | IO[Any] | Cascade
Nothing = tuple[()]  # what cv2 returns in place of an empty array

_FEATURE_TYPES = ("HAAR", "LBP", "HOG", "COV")


class CascadeWarning(UserWarning):
    """A note from training, or a failure to load or convert a model, which cv2 reports only as False."""


class CascadeClassifier:
    """A drop-in cv2.CascadeClassifier. It can be pickled, and one instance can serve many threads.

    `filename` is a path, a bundled or stock model's name, a file's content, an open file, a cv2.FileNode
    or a model.
    """

    # Class defaults serve subclasses that never call __init__.
    _detector: Detector | None = None
    _why_empty = "no model has been loaded"

    def __init__(self, filename: ModelSource | None = None) -> None:
        if filename is not None:
            self._take(filename)

    def load(self, filename: ModelSource) -> bool:
        """Replace the model. On failure, warn with the reason and become empty."""
        if filename is None or (isinstance(filename, str) and not filename):
            raise CascadeError("the file name is empty", NULL_POINTER)
        return self._take(filename)

    def read(self, node: cv2.FileNode | None) -> bool:
        """`load`, from a node of a cv2.FileStorage."""
        if node is not None and not isinstance(node, cv2.FileNode):
            raise ArgumentTypeError(f"node must be a cv2.FileNode, not {type(node).__name__}")
        return self._take(cv2.FileNode() if node is None else node)

    def save(self, path: FilePath) -> None:
        """Write the model, in the syntax that the extension names."""
        save_cascade(self.model, path)

    def empty(self) -> bool:
        """Whether there is no model."""
        return self._detector is None

    @property
    def model(self) -> Cascade:
        """The immutable model."""
        return self._loaded().model

    def getOriginalWindowSize(self) -> Size:
        """The (width, height) that the model was trained at."""
        return self.model.window

    def getFeatureType(self) -> int:
        """0 for Haar, 1 for LBP, 2 for HOG and 3 for covariance features."""
        return _FEATURE_TYPES.index(self.model.feature_type)

    def isOldFormatCascade(self) -> bool:
        """Always False, as in cv2: old files are converted as they load."""
        self._loaded()
        return False

    @raises_cv2_errors
    def detect(
        self,
        image: Any,
        min_score: float | None = None,
        min_size: Any = None,
        max_size: Any = None,
        region: Any = None,
    ) -> Detections:
        """The objects in the image, best first. Sizes are the object's (width, height).

        `min_score` defaults to the model's own; -math.inf gives all that pass the cascade. Only the `region`
        (x, y, width, height) is searched, and the results are in the whole image's coordinates.
        """
        array = as_array(image)
        score, smallest, largest = as_search(min_score, min_size, max_size)
        detector, pixels = self._loaded(), as_image(array)
        if region is None:
            return detector.detect(pixels, score, smallest, largest)
        area = as_region(region)
        require_overlap(area, pixels)
        return detect_in_region(lambda part: detector.detect(part, score, smallest, largest), pixels, area)

    @raises_cv2_errors
    def detectMultiScale(
        self,
        image: Any,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: Any = NO_SIZE,
        maxSize: Any = NO_SIZE,
    ) -> Ints | Nothing:
        """Boxes as int32 rows of x, y, w, h, or () if there are none."""
        boxes, _, _ = self._multi_scale(image, scaleFactor, minNeighbors, flags, minSize, maxSize)
        return boxes if len(boxes) else ()

    @raises_cv2_errors
    def detectMultiScale2(
        self,
        image: Any,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: Any = NO_SIZE,
        maxSize: Any = NO_SIZE,
    ) -> tuple[Ints, Ints] | tuple[Nothing, Nothing]:
        """Boxes, and how many windows support each."""
        boxes, counts, _ = self._multi_scale(image, scaleFactor, minNeighbors, flags, minSize, maxSize)
        return (boxes, counts) if len(boxes) else ((), ())

    @raises_cv2_errors
    def detectMultiScale3(
        self,
        image: Any,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: Any = NO_SIZE,
        maxSize: Any = NO_SIZE,
        outputRejectLevels: bool | None = False,
    ) -> tuple[Ints, Ints, Floats] | tuple[Nothing, Nothing, Nothing]:
        """Boxes, the number of stages that each passed, and their weights, whatever `outputRejectLevels`."""
        stages = self._loaded().model.stage_count
        boxes, _, weights = self._multi_scale(image, scaleFactor, minNeighbors, flags, minSize, maxSize)
        return (boxes, np.full(len(boxes), stages, np.int32), weights) if len(boxes) else ((), (), ())

    @staticmethod
    def convert(oldcascade: FilePath, newcascade: FilePath) -> bool:
        """Write a cascade in the current format. On failure, warn and leave both files as they were."""
        try:
            save_cascade(load_cascade(os.fspath(oldcascade)), newcascade)
        except (InputError, OSError) as error:
            warnings.warn(f"the cascade was not converted: {error}", CascadeWarning, stacklevel=2)
            return False
        return True

    def _take(self, source: ModelSource) -> bool:
        try:
            self._detector = self._open(source)
        except ArgumentTypeError:
            raise
        except InputError as error:
            self._detector, self._why_empty = None, str(error)
            if replacement_for_name(source):
                upgrade_advice.give(f"{os.path.basename(str(source))} cannot be loaded")
            warnings.warn(f"the classifier is empty: {error}", CascadeWarning, stacklevel=3)
            return False
        return True

    def _open(self, source: ModelSource) -> Detector:
        return _as_detector(source)

    def _loaded(self) -> Detector:
        detector = self._detector  # read once, as another thread may be loading
        if detector is None:
            # Scripts and searches look for cv2's "!empty()".
            raise CascadeError(f"the classifier is empty (!empty() failed): {self._why_empty}", ASSERTION)
        return detector

    def _multi_scale(
        self, image: Any, scale_factor: Any, min_neighbors: Any, flags: Any, min_size: Any, max_size: Any
    ) -> tuple[Ints, Ints, Floats]:
        array = as_array(image)
        factor = as_float(scale_factor, "scaleFactor", 1.1)
        neighbors = as_int(min_neighbors, "minNeighbors", 3)
        as_int(flags, "flags", 0)
        smallest, largest = as_size(min_size, "minSize"), as_size(max_size, "maxSize")
        detector = self._loaded()
        if not factor > 1:
            raise CascadeError(f"scaleFactor must be above 1, not {factor}", ASSERTION)
        return detector.multi_scale(
            as_image(array), factor, neighbors if neighbors > 0 else 0, smallest, largest
        )


CascadeClassifier_convert = CascadeClassifier.convert


def groupRectangles(
    rectList: Any, groupThreshold: int, eps: float | None = OPENCV_EPS
) -> tuple[Ints, Ints] | tuple[Nothing, Nothing]:
    """cv2.groupRectangles: the mean box and size of each cluster of more than `groupThreshold` boxes."""
    boxes = as_boxes(rectList)
    threshold, tolerance = as_int(groupThreshold, "groupThreshold", 0), as_float(eps, "eps", OPENCV_EPS)
    boxes, counts, _ = group_boxes(boxes, np.zeros(len(boxes)), threshold, tolerance)
    return (boxes, counts) if len(boxes) else ((), ())


def _as_detector(source: Any) -> Detector:
    if isinstance(source, bytearray | memoryview):
        source = bytes(source)
    if isinstance(source, bytes) and not _is_content(source):
        source = os.fsdecode(source)  # cv2 takes a file name as bytes
    elif isinstance(source, str) and source and _is_content(data := source.encode(errors="replace")):
        source = source if os.path.isfile(source) else data
    if isinstance(source, str | os.PathLike | bytes | cv2.FileNode):
        return load_detector(source)
    if hasattr(source, "read") and hasattr(source, "close"):
        return load_detector(read_file_object(source))
    if isinstance(source, Cascade):
        return detector_of(source)
    raise ArgumentTypeError(
        f"filename must be a path, a name, a file, its content or a model, not {type(source).__name__}"
    )


def _is_content(data: bytes) -> bool:
    """A name may end in a line break, as it does when it was read from a list."""
    return (
        not data or data.startswith((b"<", b'{"', b"\x1f\x8b")) or len(data) > 4096 or b"\n" in data.rstrip()
    )
