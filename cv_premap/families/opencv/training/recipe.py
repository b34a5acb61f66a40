"""The numbers that shape the training of Haar and LBP cascades, each with its reason.

What all families share is in `cv_premap.training.recipe`.
"""

# These are the shares of the memory budget for decoded images, for patches, and for each class's samples.
MEMORY_SHARES = (0.35, 0.2, 0.12)
# Samples are whole windows, held about three times over while a stage grows. That comes out of the cache.
SAMPLE_COPIES = 3
# A patch is the grey window itself, and is held once more as a sample.
PATCH_BYTES_PER_PIXEL = 2

# These cascades scan so fast that visits, not windows, are what mining costs, so each visit seeks more.
LEAST_QUOTA = 10

# A short cascade passes so many windows that grouping them would outlast its training. So the closing check
# tries scenes until the windows that pass add up to about this share of one scene's, but never fewer than 3.
CHECKED_WINDOWS_SHARE = 0.1
FEWEST_CHECKED_SCENES = 3
