"""One reader for every source of labelled pictures."""

from cv_premap.datasets.annotations.records import AnnotatedImage, Annotations
from cv_premap.datasets.annotations.sources import read_annotations

__all__ = ["AnnotatedImage", "Annotations", "read_annotations"]
