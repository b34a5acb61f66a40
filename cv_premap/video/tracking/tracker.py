"""cv_premap.Tracker."""

from __future__ import annotations

from typing import Any

from cv_premap.arrays import Image
from cv_premap.compat.cv2_arguments import as_array, as_image, as_int, as_search, raises_cv2_errors
from cv_premap.detections import Detections
from cv_premap.engine.regions import as_region, clip_region, detect_in_region, moved, require_overlap
from cv_premap.errors import InputError
from cv_premap.families.files import detector_of
from cv_premap.video.batches import ModelSource, as_classifier
from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.follower import Follower


class Tracker:
    """Finds objects in the frames of one video, and gives each an id that it keeps.

    `model` is a path, a bundled or stock model's name, or a CascadeClassifier. `min_score`, `min_size`,
    `max_size` and `region` are those of `detect`. A hidden object keeps its id for up to `patience` frames.
    """

    _is_thorough = False

    def __init__(
        self,
        model: ModelSource,
        min_score: float | None = None,
        min_size: Any = None,
        max_size: Any = None,
        region: Any = None,
        *,
        patience: int = recipe.PATIENCE,
    ) -> None:
        search = as_search(min_score, min_size, max_size)
        frames = as_int(patience, "patience", recipe.PATIENCE)
        if frames < 0:
            raise InputError(f"patience must be a number of frames from 0 up, not {patience}")
        self._region = None if region is None else as_region(region)
        self._follower = Follower(detector_of(as_classifier(model).model), *search, frames, self._is_thorough)

    @raises_cv2_errors
    def update(self, frame: Any) -> Detections:
        """The objects in the next frame, best first, with `ids` that count from 1. The frame is not kept."""
        image = as_image(as_array(frame))
        if self._region is None:
            return self._follower.update(image)
        require_overlap(self._region, image)
        return detect_in_region(self._follower.update, image, self._region)

    def reset(self) -> None:
        """Forgets every object, as for another video. No id is given out twice."""
        self._follower.reset()


class ThoroughTracker(Tracker):
    """For frames that have each been searched in full. It adds to what was found, and takes nothing away."""

    _is_thorough = True

    def link(self, image: Image, found: Detections) -> Detections:
        """`found` with ids, and with the known objects that it lacks."""
        region = self._region or (0, 0, image.shape[1], image.shape[0])
        x, y, _, _ = clip_region(region, image)
        return detect_in_region(lambda part: self._follower.update(part, moved(found, -x, -y)), image, region)
