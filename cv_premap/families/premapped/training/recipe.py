"""The numbers that shape the training of HOG and COV cascades, each with its reason.

Changing one changes the weights that a seed gives. What all families share is in `cv_premap.training.recipe`.
"""

from typing import NamedTuple

import numpy as np

# Memory

# These are the shares of the budget for decoded images, for patches, and for each class's samples.
# COV's images are grey, and its samples are five times the size of HOG's.
MEMORY_SHARES = {"HOG": (0.35, 0.2, 0.12), "COV": (0.12, 0.1, 0.22)}
# For each pixel of the window, a patch holds colour, surroundings and finer detail.
PATCH_BYTES_PER_PIXEL = 10

# The window. Lengths are in a layer's pixels.

# An object with a shorter side than this has too few cells, so images are enlarged until it has.
SHORT_SIDE = 40
# Time grows with the object's area, so enlarging stops here, and an object of twice this area is shrunk.
LARGEST_AREA = 8000
# Jitter moves the window by about this much, and it must still lie inside the picture.
JITTER_ROOM = 2
# Scenes hold objects somewhat smaller than the small examples, by about this factor.
SMALLER_THAN_SEEN = 0.8
# The window may read beyond this share of the pictures. With more, it would learn their repeated borders.
MARGIN_QUANTILE = 0.4
# Measuring the margins of this many objects is enough for that quantile.
MEASURED_OBJECTS = 200


class Framing(NamedTuple):
    context: float  # what the window takes in on each side, because an outline is seen against its ground
    overhang: float  # the share of an object's size that may lie outside the image, for those at the edge
    keeps_inside: bool = True  # whether the window is cut down to what most pictures show around the object


FRAMING = Framing(context=8, overhang=0.1)

# Positives

# An object with less than this share of the smallest detectable area is only a blur, and is set aside.
LEAST_AREA_SHARE = 0.3
# Objects are jittered into about this many positives a stage, a little more than the negatives.
JITTERED_POSITIVES = 12000
# More copies of one object than this cost time and show nothing new.
MOST_COPIES = 24
# This many objects are compared with their mirror images, which is enough to tell whether they face one way.
COMPARED_OBJECTS = 400
# Appearances take tens of kilobytes each, so a larger set is compared in parts of this many.
MOST_COMPARED = 5000
# They face one way if the others reveal, for this share of them, which of the pair is real.
ONE_WAY_SHARE = 0.9
# A cut or hidden object is kept if it looks more typical than this share of the whole ones.
LIKENESS_QUANTILE = 0.1

# Negatives

# Augmented scenes never run out, so a stage gives up after this many windows for each negative sought.
# COV gives up sooner because its windows cost more.
PATIENCE = {"HOG": 12_000, "COV": 8_000}
# A small -numNeg is given the patience of this many negatives, or mining would end before they are hard.
LEAST_PATIENT_NEGATIVES = 1000
# Parts of objects get this share of that patience, since there are few of them to scan.
PARTS_PATIENCE = 0.08

# Stages


class Pace(NamedTuple):
    shrinkage: float  # the factor on each weak classifier's values
    carry: float  # how much of the earlier stages' score the weights start from
    breadth: int  # blocks drawn in a round, as a multiple of -numFeatures


# Nearly every window meets the first stages, so they search widely and take large steps to stay short.
EARLY_STAGES = 4
EARLY_PACE = Pace(shrinkage=0.6, carry=0.7, breadth=3)
# Few windows meet the later ones, so they can learn slowly, which generalises better.
LATE_PACE = Pace(shrinkage=0.27, carry=0.6, breadth=1)
# A stage's least length grows by this factor up to -minWeakCount, more slowly than its windows thin out.
STAGE_GROWTH = 1.45
# Once negatives are scarce, a stage lets this share by, so that the next has something to learn from.
SCARCE_SURVIVAL = 0.9

# The search for a weak classifier

# These are the shapes of HOG's sub-blocks: squares, and bars for limbs and edges.
HOG_SHAPES = ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1))
# A descriptor's entries are strongly correlated, so least squares adds this share of the diagonal.
RIDGE = 0.3
# Without -refineRefs, every block is fitted once, to this many samples drawn by weight.
PLAIN_DRAWS = 2000
# With it, a cheap screening of every block, on few samples and references, picks a share as finalists.
SCREEN_DRAWS = 800
SCREEN_REFS = 4
FINALIST_SHARE = 0.08
# Only the finalists are fitted to this many samples, with every reference.
FINAL_DRAWS = 3000

# A weak classifier's table

# The bins span this many standard deviations on each side of the mean, which holds nearly all the weight.
TABLE_SPAN = 3
# Neighbouring bins share their weight through a Gaussian of 1.5 bins, so that the table fits no noise.
TABLE_BLUR = np.exp(-0.5 * (np.arange(-4, 5) / 1.5) ** 2)
# This weight is added to both classes in every bin, so that a nearly empty bin says nearly nothing.
TABLE_PRIOR = 0.002

# Box regression

# Windows pass from further off than the stages were trained on, so its jitter is this many times theirs.
REGRESSION_SPREAD = 3
# With fewer passing samples than this it would fit noise, so the model goes without it.
LEAST_REGRESSION_SAMPLES = 500
# It reads this many blocks, each the best of so many candidates. Only windows that pass pay for them.
REGRESSION_BLOCKS = 16
REGRESSION_CANDIDATES = 12
# Its ridge is this share of the diagonal, plus a variance that silences entries which hardly vary.
REGRESSION_RIDGE = 0.1
REGRESSION_NOISE = 100

# Calibration, which gives the scores of all models one meaning

# The default threshold is 0 and the median positive scores this, so that views can be compared.
TYPICAL_SCORE = 10.0
# The threshold lets this many windows through in a frame of background of this size.
FALSE_WINDOWS = 0.1
FRAME = (640, 480)
# A large window barely fits that frame, so a frame counts as at least this many windows.
LEAST_FRAME_WINDOWS = 10_000
# The very highest negatives are too few to go by, so their tail is extrapolated from at least this many.
LEAST_TAIL = 40
# A short cascade cannot reach that rate and should still find things, so it loses at most this share.
MOST_POSITIVES_LOST = 0.1
# Held-back photos move the threshold if at least this many of their objects are found.
LEAST_CALIBRATING_HITS = 5
# A typical object stays this far above that threshold, so that a few photos cannot stretch the scale wildly.
LEAST_TYPICAL_MARGIN = 3.0
# Each step of minNeighbors raises the threshold by this much, so that cv2's usual 3 to 6 stay useful.
NEIGHBOUR_SCORE = 0.35
# A frame has far fewer large windows than small ones to be wrong about, so each doubling of size adds this.
OCTAVE_SCORE = 2.5

# Two steps

# Pictures count as crops if their objects' places and heights vary by less than this share of the picture.
CROP_SPREAD = 0.03
# Fewer held-back objects than this cannot show that the cascade is better without its refiner.
LEAST_JUDGED_OBJECTS = 30
# A proposer's scales are already far apart, so scaleFactor moves them little: 1.3 gives 1.3 times the step.
PROPOSER_SCALE_FACTOR_POWER = 0.25
