"""The numbers that shape the training of a proposer, each with its reason."""

from dataclasses import replace

from cv_premap.families.premapped.training.recipe import Framing, Pace
from cv_premap.training import recipe as common

STAGES = 11
DEFAULTS = {
    "num_stages": STAGES,
    "num_neg": 6000,
    "min_hit_rate": 0.5,
    "min_weak_count": 1,
    "max_weak_count": 60,
}

VISIBLE_SIDE = 8
INVISIBLE_SHARE = 0.05
PLAIN_SIDE = 21
TIME_WEIGHT = 0.01
LEAST_CLASS = 20
REACH = 1.2
LEAST_SIDE_SHARE = 0.7
OBJECT_SIDE = 18
LEAST_SHORT_SIDE = 12
FRAMING = Framing(context=4, overhang=0.15)
SCALE_STEP = 2 ** (1 / 2)
AMPLE_WINDOWS = 6000
MOST_OBJECT_SIDE = 28

POSITIVES = 8000
MOST_COPIES = 100
JITTER = common.Jitter(steps=0.5, log_scale=0.17, log_aspect=0.05, radians=0.06)
CLASS_BALANCE = 0.5
CUT_SHARE = 0.08
MOST_CUT = 1000
LEAST_VISIBLE = 0.5
TURNING_ROOM = 1.5
ONE_CLASS_AUGMENTATION = replace(common.AUGMENTATION, spliced_share=0)
CLASSES_AUGMENTATION = replace(ONE_CLASS_AUGMENTATION, grey_share=0.06, swapped_share=0.03, cast=0.1)

LEAST_QUOTA = 25
PATIENCE = 1000

FRAME_WORK = 100_000
WORK_PER_WINDOW = (3.0, 20.0)
LEAST_FRAME_WINDOWS = 3000
PASSING_WINDOWS = 100
LATE_SURVIVAL = 0.9
STAGE_GROWTH = 1.6
FIRST_LENGTH = 1
EARLY_WEAKS = 12
EARLY_PACE = Pace(shrinkage=0.8, carry=1.0, breadth=3)
LATE_PACE = Pace(shrinkage=0.4, carry=0.8, breadth=1)
SHARED_SHAPES = 2
SHARED_WEAKS = 32

REGRESSION_BLOCKS = 8
REGRESSION_SPREAD = 1.5
MAX_ADJUSTMENT = 0.6

SPARE_PROPOSALS = 40
PROPOSALS_PER_OBJECT = 3
LEAST_PROPOSALS = 24
