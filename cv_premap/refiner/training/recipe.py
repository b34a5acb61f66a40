"""The numbers that shape the training of a refiner, each with its reason."""

from cv_premap.datasets.augmentation import Augmentation
from cv_premap.refiner.wiring import DENSE, LayerShape

# The network

# Strides come early, so that most of the work is done on small maps.
HIDDEN_LAYERS = (
    LayerShape(16, 2),
    LayerShape(32, 2),
    LayerShape(32, 1),
    LayerShape(64, 2),
    LayerShape(128, DENSE),
)
# A crop of this many pixels is halved once more. For equal training time that is as accurate, and it halves
# the multiplications.
LARGE_CROP = 32 * 56
LARGE_CROP_LAYERS = (
    LayerShape(16, 2),
    LayerShape(32, 2),
    LayerShape(48, 2),
    LayerShape(64, 2),
    LayerShape(128, DENSE),
)
# A crop shows this much of the surroundings on each side, as a share of the box's mean side.
MARGIN = 0.2

# Visits to photos

# A photo is scanned from a first scale up to this many octaves off the usual one, so its proposals are new.
SCALE_JITTER = 0.25
# This share of photos loses up to so much of each side, which leaves objects cut by the edge.
TRIMMED_SHARE, MOST_TRIMMED = 0.3, 0.2
# A bare crop gets this share of its size as background on each side, which is all that a near miss can see.
# Its own edge fades out over a share in this range, so that no one kind of seam gives the object away.
BACKDROP_MARGIN, BACKDROP_FADES = 0.6, (0.02, 0.4)
# A background with a side under so many times the smallest object's is a bare crop too.
LEAST_BACKGROUND = 3.0
# An object is neither sought nor counted as background if less than this share of it is left in the picture,
# or if its side is under this share of the smallest that the scan seeks.
LEAST_VISIBLE = 0.4
LEAST_SIZE = 0.65
# -greyShare says how many photos are grey. For each of those, so many have red and blue swapped.
SWAPPED_PER_GREY = 0.625
# Photos change in light as they do for the cascade, but less, since crops change again.
PHOTO_STYLES = Augmentation(
    grey_share=0,
    swapped_share=0,
    spliced_share=0,
    tone=0.2,
    darkness=0.4,
    cast=0.1,
    most_contrast=1.15,
    sharpening=(0, 0),
)
# From this IoU with an object, a box is taught to move onto it. Under it, the box is background.
NEAR_IOU = 0.25
# A box that is near no object is left out if this share of it, or of twice an ignored box, lies in the other.
IGNORED_SHARE = 0.3
# One visit keeps at most this many boxes near each object, and this many of background.
NEAR_PER_OBJECT = 4
BACKGROUNDS_PER_VISIT = 20
# It adds this many boxes anywhere, because a cascade proposes other things in new surroundings.
RANDOM_PER_VISIT = 3

# Examples: true boxes, proposals near an object, and background

# These are their shares of a batch.
KIND_SHARES = (0.25, 0.4, 0.35)
# These are the standard deviations of each one's shift, in box sizes, and of the logarithm of its size.
# True boxes stand in for the second look and for tracking, and the others only need to seem new.
JITTER_SHIFTS = (0.07, 0.035, 0.035)
JITTER_SIZES = (0.13, 0.06, 0.06)
# Each side varies by this share of that on its own.
JITTER_ASPECT = 0.7
# An example keeps this much more than its crop on each side, in mean sides of the crop, as room for jitter.
ROOM = (0.28, 0.14, 0.14)
# Its pixels come from an octave that is up to this much finer or coarser than detection would choose,
# as cameras differ in sharpness.
OCTAVE_JITTER = (-0.2, 0.5)
# An example is drawn in proportion to the network's last error on it, plus this. More stress on hard ones
# would mostly teach the mistakes in the labels.
EASY_WEIGHT = 0.08
# A class is drawn in proportion to this power of its size, so that rare classes are learnt too.
CLASS_POWER = 0.6

# Crops

# Objects lean a little. This is the standard deviation, in radians.
LEAN = 0.08
# Some have no top, such as cells and things on a table. Half of those are turned over, and they lean more.
FREE_LEAN = 0.2
# They are taken to have none once the network believes in true boxes by this much on average, and in
# their upturned copies by this share of that. Turning them over then costs it nothing.
COMPETENT, UPTURNED_BELIEF = 0.65, 0.95
# This share of crops is cut off as if by the picture's edge, by up to this share of the box.
CUT_SHARE, MOST_CUT = 0.08, 0.45
# This share has a part painted over, as if something stood in front.
# Its half sides are up to this share of the crop.
HIDDEN_SHARE, MOST_HIDDEN = 0.2, 0.22
# Standard deviations of the changes in tone: the logarithm of contrast, the curve's bend, and grey levels
# of uneven light across the crop.
CONTRAST, BEND, LIGHT = 0.25, 0.15, 12
# And in colour: the logarithm of saturation, the hue in radians, and levels of cast.
SATURATION, HUE, CAST = 0.25, 0.1, 4
# The mean range of noise, in grey levels.
NOISE = 5

# The loss

# The target of the quality output rises from 0 to 1 over these IoUs of the moved box, which straddle the
# 0.5 that counts as a find. So a box that will be placed well outranks its neighbours.
QUALITY_IOUS = (0.35, 0.75)
# Classes, angles and key points count in full from the second IoU of the crop's box, and not under the first.
DETAIL_IOUS = (0.25, 0.55)
# The weights of the other outputs beside the quality, for each number.
BOX_WEIGHT, CLASS_WEIGHT, ANGLE_WEIGHT = 1.0, 1.0, 0.5
# That of the key points is for all of their numbers together.
POINTS_WEIGHT = 3.0
# Errors count by their square up to this size and in proportion beyond it, so that a bad label does little.
SQUARED_ERRORS = 0.15
# The true class gets this much less than certainty, which keeps the logits comparable.
LABEL_SMOOTHING = 0.02

# Steps

# A shard's activations stay in the processor's cache, and are enough for batch normalisation.
SHARD = 64
BATCH = 256
# Examples are drawn anew, by their latest errors, after this many batches.
BATCHES_PER_DRAW = 16
# The largest step of the hidden weights, as a share of their length, and that of the other parameters.
HIDDEN_RATE = 0.07
OTHER_RATE = 0.018
# Those are for training of this many steps. Longer training does better with smaller ones, by this power.
RATED_STEPS, RATE_POWER = 1000, -0.3
MOMENTUM = 0.9
# The rates rise over this share of the steps, and then fall evenly to nothing.
WARM_UP = 0.02
# The moments that detection normalises by are a running mean, which forgets this share at each step.
FORGETTING = 0.02

# Rounds. Each fills the store with new examples, chosen with the help of the network so far.

# The first has no network to help, so it has only this share of the steps.
FIRST_ROUND = 0.1
# There is one visit for this many multiplications of forward passes, so visits take a quarter of the time.
MULTIPLICATIONS_PER_VISIT = 5e8
# Photos of more pixels than this cost more, so they get fewer visits.
PIXELS_PER_VISIT = 900_000
# A round visits every photo, unless the store fills first, and a small set's photos several times.
# With fewer visits than this, its examples would be too alike to learn much from.
LEAST_VISITS = 400
# There are at least this many rounds after the first.
LEAST_ROUNDS = 3
# The store takes this share of the memory budget.
# An object and the boxes near it take about this many bytes of it for each pixel of a crop.
STORE_SHARE = 0.35
BYTES_PER_OBJECT_PIXEL = 44

# How long training is, unless -refineSteps says

# A very small set is seen this many times over, which is all that it has to teach.
MOST_CROPS_PER_OBJECT = 2500
LEAST_CROPS = 150_000
# An ordinary one gets this many multiplications in its forward passes: about 100 seconds on one core.
USUAL_MULTIPLICATIONS = 1.2e12
# A large one gets this many crops for each object, up to a limit that keeps it to minutes.
LARGE_CROPS_PER_OBJECT = 200
MOST_CROPS = 6_000_000

# The crop

# Its shorter side. Objects must be told apart by finer detail if they are of several classes, which is
# affordable where they are large and few.
SHORT_SIDE, DETAILED_SHORT_SIDE = 32, 48
DETAILED_OBJECT_SIDE, DETAILED_OBJECTS_PER_PHOTO = 64, 6
# Its longer side follows the objects' shape up to this length.
LONGEST_SIDE = 64

# Scores

# A look at each likely box's mirror image gains about 0.01 of AP. With more objects than this in a photo,
# it would add over a quarter to the time.
MIRRORED_OBJECTS_PER_PHOTO = 10
# The weights of the cues stay near their defaults unless about this many held-back boxes say otherwise.
CUE_PRIOR = 30
# These limits on the share of the smaller box and on IoU are tried on held-back photos, after the default.
OVERLAP_CHOICES = ((1.0, 0.45), (0.9, 0.5), (1.0, 0.6), (0.65, 0.35))
# None is used that would suppress over this share of the true boxes, in up to so many training photos.
MOST_SUPPRESSED, JUDGED_PHOTOS = 0.01, 2000
# One replaces the default if it gains this much and so many objects' worth, since less may be chance.
LEAST_GAIN, LEAST_OBJECTS_GAINED = 0.015, 1.5
# Few held-back photos may put the threshold anywhere, so it stays within this of an even chance, as a logit.
MOST_THRESHOLD = 1.5
