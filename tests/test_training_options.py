import pytest

from cv_premap.errors import InputError
from cv_premap.training.options import TrainingOptions


def test_defaults_follow_the_feature_type():
    haar, hog = TrainingOptions.from_given(), TrainingOptions.from_given(feature_type="hog", width=None)
    assert (haar.window, haar.num_pos, haar.boost_type, haar.min_hit_rate) == ((24, 24), 2000, "GAB", 0.995)
    assert (hog.feature_type, hog.width, hog.given) == ("HOG", None, {"feature_type"})


def test_worked_out_values_never_replace_given_ones():
    options = TrainingOptions.from_given(feature_type="HOG", width=64).with_defaults(width=32, height=128)
    assert options.window == (64, 128)


@pytest.mark.parametrize("size", ["40x100", "40X100", (40, 100), [40, 100]])
def test_sizes(size):
    assert TrainingOptions.from_given(feature_type="HOG", object_size=size).object_size == (40, 100)


def test_the_budget_has_a_floor():
    assert (
        TrainingOptions.from_given(precalc_val_buf_size=0, precalc_idx_buf_size=0).memory_budget == 256 << 20
    )
    assert TrainingOptions.from_given().memory_budget == 2048 << 20


def test_settings_of_other_feature_types_are_named():
    assert TrainingOptions.from_given(feature_type="LBP", mode="ALL").unused() == [
        "-mode is ignored: it does not apply to LBP"
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"num_pos": 0}, "-numPos must be a whole number of at least 1, not 0"),
        ({"min_hit_rate": 99.5}, "-minHitRate must be a number above 0 and at most 1, not 99.5"),
        ({"boost_type": "X"}, "-bt must be one of DAB, RAB, LB, GAB"),
        ({"object_size": "30x10"}, "does not fit in the 24x24 window"),
        ({"object_size": "-3x10"}, "a size such as"),
        ({"numPos": 3}, "the nearest is num_pos"),
    ],
)
def test_bad_settings(given, message):
    with pytest.raises(InputError, match=message):
        TrainingOptions.from_given(**given)
