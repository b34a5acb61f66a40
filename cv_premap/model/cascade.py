"""Either kind of cascade."""

from cv_premap.model.opencv import OpenCvCascade
from cv_premap.model.premapped import PremappedCascade

Cascade = OpenCvCascade | PremappedCascade
