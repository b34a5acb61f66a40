"""The numbers that shape the training of Haar and LBP cascades, each with its reason.

What all families share is in `cv_premap.training.recipe`.
"""

# These are the shares of the memory budget for decoded images, for patches, and for each class's samples.
MEMORY_SHARES = (0.35, 0.2, 0.12)
# Samples are whole windows, held about three times over while a stage grows. That comes out of the cache.
SAMPLE_COPIES = 3
# A patch is the grey window itself, and is held once more as a sample.
PATCH_BYTES_PER_PIXEL = 2

# Positives were shrunk by averaging but the detector's layers are not smoothed, so each gets a sharper copy.
# It gains this many times the detail that a 3x3 blur removes.
SHARPENING = 1.8

# Each split starts from this many features drawn at random. A wider search for LBP only fits noise.
DRAWS = {"HAAR": 1500, "LBP": 400}
# Good features lie near one another, so the search then tries this many variations of this many best ones.
VARIATIONS = 320
PARENTS = 32
# That search only estimates each feature's gain, so this many of the best get their exact cut.
FINALISTS = 3
# A node with fewer samples than this stays a leaf, because a split of so few would fit noise.
FEWEST_TO_SPLIT = 11
# Most LBP codes are rare, so each shares its weight with similar ones, by this factor for each differing bit.
CODE_KINSHIP = 0.15

# These cascades scan so fast that visits, not windows, are what mining costs, so each visit seeks more.
LEAST_QUOTA = 10

# Boxes whose sides are within this ratio keep the default square window, which matches them well enough.
NEARLY_SQUARE = 1.1
# A window that is fitted to long boxes keeps this many pixels on its short side, to have room for features.
LEAST_SIDE = 9
# If a given window stretches the boxes by more than this, its detections barely overlap them by half.
MOST_STRETCH = 1.5

# A short cascade passes so many windows that grouping them would outlast its training. So the closing check
# scans this many pixels divided by the share of windows that pass, but no fewer than three photos have.
CHECKED_PIXELS = 30_000
FEWEST_CHECKED_PIXELS = 3 * 640 * 480
