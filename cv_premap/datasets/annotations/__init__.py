"""One reader for every source of labelled pictures."""

from cv_premap.datasets.annotations.classes import Wanted, require_one_class
from cv_premap.datasets.annotations.records import AnnotatedImage, Annotations
from cv_premap.datasets.annotations.sources import read_annotations

__all__ = ["AnnotatedImage", "Annotations", "Wanted", "read_annotations", "require_one_class"]
