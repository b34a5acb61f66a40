"""The numbers that shape tracking, each with its reason.

Scores are counted from the detection threshold, so 0 is barely an object and 10 a typical one. Time is
counted in frames. A distance is in sides of the object, a side being the root of its box's area.
"""

# What changed

# A frame is compared as the means of square cells. Large frames have larger ones, which bounds the time.
CELL, MOST_CELLS = 8, 16_000
# A cell has changed once its mean has moved by this many times the median step between frames, which is
# about five standard deviations of sensor noise. The limits are grey levels: the lower ignores compression's
# flicker, and the upper keeps a moving camera from passing for noise.
NOISE_STEPS, CHANGE_LIMITS = 7.0, (4.0, 12.0)
# From this share of changed cells a scene is busy: objects cross and hide one another, so no look is spared.
BUSY = 0.08
# If this share of the cells changes at once, the camera or the light may be the cause, so all is searched.
WIDESPREAD = 0.2
# A shift of the whole picture is believed if it leaves under this share of the difference between frames.
SHIFT_RESIDUE = 0.75
# Frames that correlate less than this, even when shifted, lie on either side of a cut.
CUT_CORRELATION = 0.6

# The search for newcomers

# What changed is searched once in a round of this many frames, and no frame takes more than its share.
ROUND = 4
# Where objects are fast, frames are probably far apart, so a round that has little to do ends sooner.
FAST_ROUND = 2
# A change is worth a search if it is this share of the cell's brightness. Shadows and clouds do less.
CLEAR_CHANGE = 0.15
# Lesser changes, and those within known objects, wait for a thorough round. That is one in so many, and any
# that follows so many with nothing to do.
THOROUGH_ROUNDS, IDLE_ROUNDS = 24, 2
# A known object accounts for changes up to this share of its size outside its box: limbs, bags and shadow.
OWN_MARGIN = 0.25
# An object changes at least this share of some area of the smallest object's size.
LEAST_CHANGE = 0.5
# A thorough round has these in place of CLEAR_CHANGE and LEAST_CHANGE.
FAINT_PATCH = 0.0, 0.3
# An object's side is at most this many times the length of the change that it made.
MOST_SIDE = 1.0
# An object that is new, or moves this far in a frame, is hard to predict. If it is not where it should be,
# it is sought this many of its widths and heights away.
FAST, RESCUE_MOVE = 0.18, 0.6
# After this many frames in which nothing happened, all has been searched, and the last result stands.
SETTLING = (IDLE_ROUNDS + 5) * ROUND

# Belief in a track: the sum of its scores, each capped

MOST_EVIDENCE, MOST_BELIEF = 6.0, 30.0
# A track is reported from this belief on, or after so many sightings that average the threshold.
SURE_BELIEF, SURE_SIGHTINGS = 4.0, 3
# A known object is still recognised this far under the threshold, while belief in it lasts.
LENIENCE = 3.0
# A followed box that scores under the first number is dropped, unless the second, a share of it, differs
# from the background.
CLEAR_EVIDENCE, LEAST_FOREGROUND = 10.0, 0.2
# One that has travelled this far is no part of the background, and each of its scores counts this much more.
TRAVELLED, TRAVEL_BONUS = 1.0, 2.0

# Motion

# These shares of a sighting's surprise go into the place and the size. The first grows with the object's
# speed, since prediction is poor where frames are far apart. The velocity's share is a factor of its square.
PLACE_GAIN, PLACE_GAIN_PER_SPEED, SIZE_GAIN, VELOCITY_GAIN = 0.45, 2.0, 0.2, 0.5
# A track is steady if it is believed in this much, and its sightings have lately been this near to its
# predictions. It is then looked at in every other frame only.
STEADY_BELIEF, STEADY_SURPRISE = 20.0, 0.1
# An object that is not seen keeps its id for this many frames, or fewer if it was seen only a few times.
PATIENCE, PATIENCE_PER_SIGHTING = 50, 5
# It is still reported, where it should be, for this many frames, or for more while another covers it.
COASTING, COASTING_BEHIND, COVERED_SHARE = 3, 12, 0.4
# Uncovered, it is not reported beyond this distance from where it was last seen.
MOST_COASTED = 0.6
# After that it is looked for in one frame of this many, since the search for newcomers would also find it.
LOST_LOOKS = 4

# Matching

# Boxes that overlap by more than this IoU are one object.
SAME_IOU = 0.55
# A look was well centred if its result overlaps the prediction by this IoU.
CENTRED_IOU = 0.75
# A sighting continues a track from this IoU with its prediction.
LEAST_IOU = 0.25
# From this IoU, and for so many frames, a lost object is known again whatever its colours.
SURE_IOU, SURE_MISSES = 0.5, 8
# An object's colours are the means of so many bands, as shares of the frame's brightness.
# They move this share of the way to those of each clear sighting.
BANDS, COLOUR_GAIN = 4, 0.15
# This much of the root mean square gap between colours is taken from the IoU, as is the penalty for another
# class and for each frame unseen. Beyond the limit, a sighting is not taken for a lost object.
COLOUR_WEIGHT, CLASS_PENALTY, MISS_PENALTY, MOST_COLOUR_GAP = 5.0, 0.2, 0.01, 0.25
# That limit halves over this many frames unseen, since a stranger becomes ever likelier.
FADING_MISSES = 25
# A lost object may turn up this far from its prediction, and further with each frame, up to a limit.
REACH, REACH_PER_MISS, MOST_REACH = 1.0, 0.05, 2.5
# Its side may have changed by this factor.
MOST_GROWTH = 1.4
# A newcomer or a doubtful sighting with this share of its box in another of its class is a part of that.
PART_SHARE = 0.82
