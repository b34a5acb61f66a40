import numpy as np

from cv_premap.datasets.rotation import random_angles, turned_sizes


def test_right_angles_keep_or_exchange_the_sides():
    sizes = turned_sizes(np.array([[120.0, 30]] * 3), np.radians([0, 90, -180]))
    np.testing.assert_allclose(sizes, [[120, 30], [30, 120], [120, 30]])


def test_a_turned_box_lies_between_those_of_an_ellipse_and_a_rectangle():
    ((width, height),) = turned_sizes(np.array([[120.0, 30]]), np.radians([30]))
    assert 105 < width < 119
    assert 65 < height < 86


def test_angles_cover_the_range_and_are_often_exact():
    degrees = np.degrees(random_angles(45, 2000, np.random.default_rng(0)))
    assert -50 < degrees.min() < -45
    assert 45 < degrees.max() < 50
    assert 0.3 < np.mean(degrees == 0) < 0.4
    assert not random_angles(0, 10, np.random.default_rng(0)).any()
