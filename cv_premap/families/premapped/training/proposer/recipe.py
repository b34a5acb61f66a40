"""The numbers that shape the training of a proposer, each with its reason.

A frame is a 640x480 image, and an object's side is the square root of its area.
"""

from dataclasses import replace

from cv_premap.families.premapped.training.recipe import Framing, Pace
from cv_premap.training import recipe as common

# The smallest object to seek. Lengths are in a photo's pixels.

# An object with a shorter side shows nothing to learn.
VISIBLE_SIDE = 8
# If this share is smaller still, every speck was labelled, and the smallest says nothing of what is wanted.
INVISIBLE_SHARE = 0.05
# Such a set is searched from this side, which is that of a face 24 pixels high, unless most are smaller.
PLAIN_SIDE = 21
PLAIN_QUANTILE = 0.8
# Otherwise the time of a scan from that side is worth losing this share of the objects.
TIME_WEIGHT = 0.01
# A class counts as at least this many objects, so that a stray label does not decide anything.
LEAST_CLASS = 20
# The first layer's box is this much larger than the smallest object, which is half a step between layers.
REACH = 1.2
# An object with less than this share of that box's side is neither a positive nor background.
LEAST_SIDE_SHARE = 0.7

# The window. Lengths are in a layer's pixels.

# Two scales an octave are enough, because the refiner corrects the size.
SCALE_STEP = 2 ** (1 / 2)
# The scan's time grows with the square of the object's side, and 18 or 22 found no more faces.
OBJECT_SIDE = 15
# A thin object still gets three cells across.
LEAST_SHORT_SIDE = 12
# Large objects have few windows, so they get more detail up to this side, while layers stay this coarse.
MOST_OBJECT_SIDE = 28
CHEAP_SCALE = 2.5
# A box that the edge has cut to half of its width is overhung by 0.15 of a window of the same area.
FRAMING = Framing(context=6, overhang=0.15)

# The budget, in weak classifiers run on augmented background. Crisp photos take 1.5 times it.

# A frame may take this many, which cost about as much as computing its cells.
FRAME_WORK = 100_000
# For each window, fewer than the first lose objects fast, and more than the second gain nothing.
WORK_PER_WINDOW = (8.0, 20.0)
# A frame hardly holds a very large window, and counts as at least this many.
LEAST_FRAME_WINDOWS = 3000
# Once a frame has this many windows left, stages let nearly all by and only put them in order.
PASSING_WINDOWS = 100
LATE_SURVIVAL = 0.9
# With only this many left there is nothing to gain, and training ends.
FEWEST_WINDOWS = 10

# Stages

# Each is longer than the last by less than its windows thin out. Eight have 140 weak classifiers.
STAGES = 8
FIRST_LENGTH = 2
STAGE_GROWTH = 1.6
# These replace the defaults of a cascade that works alone. The hit rate is only a last resort.
DEFAULTS = {
    "num_stages": STAGES,
    "num_neg": 6000,
    "min_hit_rate": 0.5,
    "min_weak_count": 1,
    "max_weak_count": 60,
}
# Most of the time goes to this many first weak classifiers, so they search widely and take large steps.
EARLY_WEAKS = 12
EARLY_PACE = Pace(shrinkage=0.8, carry=1.0, breadth=3)
LATE_PACE = Pace(shrinkage=0.4, carry=0.8, breadth=1)

# Positives

# Twice as many in a stage gave under a point of recall. More copies of one object show nothing new.
POSITIVES = 8000
MOST_COPIES = 100
# An object's nearest window is off by up to half a step in place and in scale.
JITTER = common.Jitter(steps=0.5, log_scale=0.17, log_aspect=0.05, radians=0.06)
# A class is drawn in proportion to this power of its size, so that a rare one is learnt too.
CLASS_BALANCE = 0.5
# This share shows an object that an edge cuts, by up to half. That many different cuts hardly repeat.
CUT_SHARE = 0.12
CUT_PATCHES = 1000
LEAST_VISIBLE = 0.5
# A window that is turned needs surroundings of this many times its longer side.
TURNING_ROOM = 1.5
# Objects of mixed shapes and classes do not fit together, so none are spliced.
ONE_CLASS_AUGMENTATION = replace(common.AUGMENTATION, spliced_share=0)
# Where there are several classes, colour may be what defines them.
CLASSES_AUGMENTATION = replace(ONE_CLASS_AUGMENTATION, grey_share=0.06, swapped_share=0.03, cast=0.1)

# Negatives

# They are plentiful, so the cost of mining is that of visiting photos, and each visit takes this many.
LEAST_QUOTA = 40
# A stage gives up after this many windows for each negative sought, when a frame has only a few left.
PATIENCE = 1000

# Box regression, which gathers an object's windows into one proposal and fits other shapes

# Sixteen blocks gave no more recall than four.
REGRESSION_BLOCKS = 6
# Its jitter is this many times that of the stages.
REGRESSION_SPREAD = 1.5
# Enough for a box to take a shape that is two or three times as wide, or as tall.
MAX_ADJUSTMENT = 0.6

# The proposals that are handed on

# The settings below are measured on this many training scenes.
TUNING_SCENES = 160
# The refiner moves a box onto its object from about this IoU.
USEFUL_IOU = 0.4
# A box is spare if it is not the best for some object. Recall is measured with so many in a frame.
JUDGED_SPARES = (3, 5, 8, 12, 20, 40)
# One more of them in every frame is worth this much recall.
BOX_PRICE = 0.0002
# Unseen objects score lower than those that were trained on, so this many times the best number is allowed.
SPARE_MARGIN = 2
# With this many, the refiner takes about as long as the scan.
MOST_SPARES = 40
# A small picture counts as at least this much of a frame, since a few boxes cost little.
LEAST_FRAMES = 0.25
# The bonus for each doubling of size is the first of these to give the most recall.
OCTAVE_SCORES = (0.25, 0.0, 0.5, 0.75, 1.0, 1.5)
MAX_OCTAVES = 4
# No frame gets more boxes than the base, and so many for each object of a crowded training scene.
BASE_PROPOSALS = 70
PROPOSALS_PER_OBJECT = 2
CROWD_QUANTILE = 0.99
# However small the image, it may have this many.
LEAST_PROPOSALS = 32
# A box for every three windows is as good as no limit.
MOST_DENSITY = 20_000
