"""Detection over any number of frames or files, lazily and in order."""

from __future__ import annotations

import functools
import itertools
import os
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from cv_premap.arrays import Image, Size
from cv_premap.compat.classifier import CascadeClassifier
from cv_premap.compat.cv2_arguments import OUT_OF_RANGE
from cv_premap.datasets.images import read_image
from cv_premap.detections import Detections
from cv_premap.engine.regions import Region, as_region
from cv_premap.engine.threads import one_thread, ordered_map
from cv_premap.errors import InputError
from cv_premap.families.files import load_cascade
from cv_premap.families.protocol import Cascade

ModelSource = str | os.PathLike[str] | CascadeClassifier | Cascade
Frame = Image | str | os.PathLike[str]


def as_classifier(model: ModelSource) -> CascadeClassifier:
    """Unlike the constructor, which follows cv2, this raises when a model cannot be loaded."""
    if isinstance(model, CascadeClassifier):
        return model
    return CascadeClassifier(load_cascade(model) if isinstance(model, str | os.PathLike) else model)


def detect_many(
    model: ModelSource,
    frames: Iterable[Frame],
    *,
    min_score: float | None = None,
    min_size: Size | None = None,
    max_size: Size | None = None,
    region: Region | None = None,
    executor: Executor | None = None,
    chunk_size: int = 1,
    ahead: int | None = None,
    on_unreadable: Callable[[InputError], object] | None = None,
) -> Iterator[Detections]:
    """The detections in each array or image file, in order, computed as they are asked for.

    With an `executor`, tasks of `chunk_size` frames run on it, at most `ahead` of them at a time (by default
    twice this machine's cores). Workers read the files. A file that is unreadable or past a limit raises
    InputError in its turn, unless `on_unreadable` is given: that is then called with the error, and the file
    gets no boxes.
    """
    if isinstance(frames, str | os.PathLike) or (isinstance(frames, np.ndarray) and _is_one_image(frames)):
        raise TypeError("frames must be an iterable of images or paths; put a single one in a list")
    if chunk_size < 1 or (ahead is not None and ahead < 1):
        raise InputError("chunk_size and ahead must be at least 1")
    search = _Search(min_score, min_size, max_size, None if region is None else as_region(region))
    classifier = as_classifier(model)
    if executor is None:
        return _delivered((search.on(classifier, frame) for frame in frames), classifier, on_unreadable)
    task = functools.partial(_detect_chunk, pickle.dumps(classifier), search)
    results = _on_executor(task, _chunks(frames, chunk_size), executor, ahead or 2 * (os.cpu_count() or 1))
    return _delivered(results, classifier, on_unreadable)


def _is_one_image(array: Image) -> bool:
    """As opposed to a stack of them, or an array of paths."""
    return array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)


@dataclass(frozen=True)
class _Search:
    min_score: float | None
    min_size: Size | None
    max_size: Size | None
    region: Region | None

    def on(self, classifier: CascadeClassifier, frame: Frame) -> Detections | InputError:
        """A file's error is returned, so that the rest of its chunk is not lost."""
        if not isinstance(frame, str | os.PathLike):
            return self._detect(classifier, frame)
        try:
            image = read_image(frame)
        except InputError as error:
            return error
        try:
            return self._detect(classifier, image)
        except InputError as error:
            if getattr(error, "code", None) != OUT_OF_RANGE:  # a wrong argument is not this file's fault
                raise
            return InputError(str(error), frame)

    def _detect(self, classifier: CascadeClassifier, image: Image) -> Detections:
        return classifier.detect(image, self.min_score, self.min_size, self.max_size, self.region)


def _chunks(frames: Iterable[Frame], size: int) -> Iterator[list[Frame]]:
    # A source may fill the same array again for its next frame, while this one is still waiting.
    own = (frame.copy() if isinstance(frame, np.ndarray) else frame for frame in frames)
    while chunk := list(itertools.islice(own, size)):
        yield chunk


def _on_executor(
    task: Callable[[list[Frame]], list[Detections | InputError]],
    chunks: Iterable[list[Frame]],
    executor: Executor,
    ahead: int,
) -> Generator[Detections | InputError, None, None]:
    with closing(ordered_map(task, chunks, executor, ahead)) as results:
        yield from itertools.chain.from_iterable(results)


def _delivered(
    results: Generator[Detections | InputError, None, None],
    classifier: CascadeClassifier,
    on_unreadable: Callable[[InputError], object] | None,
) -> Iterator[Detections]:
    with closing(results):
        for result in results:
            if not isinstance(result, InputError):
                yield result
            elif on_unreadable is None:
                raise result
            else:
                on_unreadable(result)
                yield Detections.empty(classifier.model.names)


def _detect_chunk(pickled: bytes, search: _Search, frames: list[Frame]) -> list[Detections | InputError]:
    classifier = _unpickled(pickled)
    with one_thread():
        return [search.on(classifier, frame) for frame in frames]


@functools.lru_cache(maxsize=4)
def _unpickled(pickled: bytes) -> CascadeClassifier:
    """A worker prepares each model once, however many tasks bring it."""
    classifier: CascadeClassifier = pickle.loads(pickled)
    return classifier
