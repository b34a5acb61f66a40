"""What crosses from a plan into the kernels, and the scoring of single windows."""

import numpy as np
import pytest

from cv_premap import kernels
from cv_premap.families.opencv.model import HaarFeatures, OpenCvCascade, Stage, Trees
from cv_premap.families.opencv.plan import make_plan
from cv_premap.families.opencv.training.samples import haar_norms


def brighter_on_the_right(width, height):
    """One stump, which gives 1 to such a window and rejects any other."""
    rects = [[(0, 0, width, height), (width // 2, 0, width // 2, height), (0, 0, 0, 0)]]
    stump = Trees([1], [[0, -1]], [0], [0.0], [-1.0, 1.0])
    features = HaarFeatures(rects, [[-1, 2, 0]], [False])
    return OpenCvCascade.from_stages((width, height), features, [Stage(1.0, stump)])


@pytest.mark.parametrize("name", ["stages", "leaves"])
def test_a_record_of_another_type_is_refused(name):
    plan = make_plan(brighter_on_the_right(8, 8))
    records = getattr(plan, name)
    changed = records.astype([*records.dtype.descr[:-1], (records.dtype.names[-1], np.uint32)])
    with pytest.raises(ValueError, match="dtype mismatch"):
        kernels.opencv_scan.Scanner(plan._replace(**{name: changed}))


@pytest.mark.parametrize(("count", "width", "height"), [(0, 8, 8), (5000, 8, 7), (40, 80, 61)])
def test_each_window_is_scored_alone(isa, count, width, height):
    rng = np.random.default_rng(0)
    windows = rng.integers(0, rng.integers(25, 70, (count, 1, 1)), (count, height, width)).astype(np.uint8)
    left, right = (half.sum(axis=(1, 2)) for half in np.split(windows, 2, axis=2))
    expected = np.where((right >= left) & (haar_norms(windows) > 0), 1, -np.inf)
    found = brighter_on_the_right(width, height).detector().score_windows(windows)
    np.testing.assert_array_equal(found, expected)
