"""The numbers that shape the training of every family, each with its reason.

Changing one changes the weights that a seed gives. Each family's folder has a recipe for what is its own.
"""

from typing import NamedTuple

from cv_premap.datasets.augmentation import Augmentation

# Stages

# With fewer samples than this of either class, a stage would learn nothing that holds for others.
LEAST_SAMPLES = 10
# Training ends when a later stage finds less than one in this many of the negatives that it asked for.
NEGATIVE_SHORTFALL = 20
# Enlarged parts of objects make up at most this share of a stage's negatives, so backgrounds still lead.
PARTS_SHARE = 0.3
# If the family's prefilter alone rejects this share of the negatives, the user is told why little is learnt.
FLAT_BACKGROUNDS_SHARE = 0.95
# At most this many pictures of each kind are held back, which keeps the closing check short.
MOST_HELD_BACK = 100

# Positives


class Jitter(NamedTuple):
    steps: float  # the largest shift, in steps of the scan
    log_scale: float  # the largest change of scale
    log_aspect: float  # a standard deviation
    radians: float  # likewise


# A scan never meets an object exactly, so positives vary by nearly half of its steps in place and in scale.
# Labelled boxes are also a little off in shape, and objects lean a little.
JITTER = Jitter(steps=0.4, log_scale=0.035, log_aspect=0.03, radians=0.03)
# Up to this many are used in their given order, as OpenCV does. From more, each stage draws at random.
MOST_TAKEN_IN_ORDER = 20_000
# This many windows share one random change of colour and tone, because one call then serves them all.
WINDOWS_PER_STYLE = 16

# Changes of colour, tone and sharpness. Positives and negatives get the same, so that none is a clue.

AUGMENTATION = Augmentation(
    # Scripts written for Haar cascades pass grey images, and about half of them equalise those first.
    grey_share=0.2,
    # Many programs pass RGB where BGR is expected.
    swapped_share=0.15,
    # Joining the top of one object to the bottom of another makes many objects out of a few.
    spliced_share=0.4,
    # Cameras differ in tone curve, exposure and white balance. These are standard deviations of logarithms.
    tone=0.25,
    darkness=0.6,
    cast=0.2,
    # More contrast than this would clip so much that the object is lost.
    most_contrast=1.15,
    # Positives have been resampled more often than backgrounds, so their sharpness must tell nothing.
    sharpening=(-1.0, 1.0),
)

# Scenes

# A scene that is used as it is gets scanned at detectMultiScale's default scale factor.
SCALE_STEP = 1.1
# Neighbouring layers mostly repeat one another, so an augmented scene has few. Later visits fill the gaps.
AUGMENTED_SCALE_STEP = 2 ** (1 / 4)
# Users ask for objects smaller than the window too, so mining starts from a slightly enlarged image.
FIRST_SCALE_SHARE = 0.8
# This share of backgrounds is put on its side or upside down, which makes new negatives out of old ones.
TURNED_SHARE = 0.2
# A negative's IoU with every object is below this, which is well clear of the 0.5 that counts as a find.
MOST_OVERLAP = 0.3
# A window with less than this many times an object's area is close around it, and looks much like a find.
CLOSE_AREA = 8
# A part of an object is enlarged by a factor in this range. With less, it would be the object itself.
PART_ENLARGEMENT = (1.5, 2.6)

# Mining

# Each visit to a scene seeks at least this many negatives, to repay decoding and resampling it.
LEAST_QUOTA = 4
# Visits seek this much more than is missing, since some scenes fall short and another pass costs more.
QUOTA_SURPLUS = 1.3
# One visit takes at most this many negatives, or this many quotas if that is more, so no scene dominates.
MOST_PER_VISIT = 25
MOST_QUOTAS_PER_VISIT = 3
# A visit with the least quota scans this many regions: enough to mix scales, with little border to waste.
MOST_REGIONS = 8
# The acceptance ratio is estimated anew after batches of this many scenes, and the last size repeats.
# The sizes are fixed so that the number of threads has no effect on the result.
BATCH_SIZES = (2, 2, 4, 4, 8, 16, 32)
# Augmented scenes never run out, so a stage visits each of them at most this often.
MOST_AUGMENTED_PASSES = 40
# Mining stops early only if this many more passing windows would still meet the goal, so luck cannot end it.
GOAL_MARGIN = 10
