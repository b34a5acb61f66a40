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
# If this share of the cells changes at once, the camera or the light may be the cause, so all is searched.
WIDESPREAD = 0.2
# A shift of the whole picture is believed if it leaves under this share of the difference between frames.
SHIFT_RESIDUE = 0.75
# Frames that correlate less than this, even when shifted, lie on either side of a cut.
CUT_CORRELATION = 0.6

# The search for newcomers

# What changed is searched once in a round of this many frames, and no frame takes more than its share.
ROUND = 4
# Changes within known objects are their own doing as a rule, so they wait for one round in this many.
THOROUGH_ROUNDS = 4
# A known object accounts for changes up to this share of its size outside its box: limbs, bags and shadow.
OWN_MARGIN = 0.2
# Changes that cover less than this share of the smallest object wait until there are more.
LEAST_CHANGE = 0.15
# An object's side is at most this many times the length of the change that it made.
MOST_SIDE = 1.3
# An object that was missed is sought this many of its widths and heights away in the next frame.
RESCUE_MOVE = 0.6

# Belief in a track: the sum of its scores, each capped

MOST_EVIDENCE, MOST_BELIEF = 6.0, 30.0
# A track is reported from this belief on, or after so many sightings that average the threshold.
SURE_BELIEF, SURE_SIGHTINGS = 4.0, 3
# A known object is still recognised this far under the threshold, while belief in it lasts.
LENIENCE = 4.0
# One that has travelled this far is no part of the background, and each of its scores counts this much more.
TRAVELLED, TRAVEL_BONUS = 1.0, 2.0

# Motion

# The shares of a sighting's surprise that go into the place, the velocity and the size.
PLACE_GAIN, VELOCITY_GAIN, SIZE_GAIN = 0.7, 0.2, 0.35
# An object that is not seen keeps its id for this many frames, or fewer if it was seen only a few times.
PATIENCE, PATIENCE_PER_SIGHTING = 50, 5
# It is still reported, where it should be, for this many frames, or for more while another covers it.
COASTING, COASTING_BEHIND, COVERED_SHARE = 1, 12, 0.4
# After that it is looked for in one frame of this many, since the search for newcomers would also find it.
LOST_LOOKS = 3

# Matching

# Boxes that overlap by more than this IoU are one object.
SAME_IOU = 0.55
# A sighting continues a track from this IoU with its prediction.
LEAST_IOU = 0.25
# An object's colours are the means of so many bands, as shares of the frame's brightness.
# They move this share of the way to those of each clear sighting.
BANDS, COLOUR_GAIN = 4, 0.15
# Colours differ by a share from 0 to 1. This much of it is taken from the IoU, as is the penalty for another
# class and for each frame unseen. Beyond the limit, a sighting is not taken for a lost object.
COLOUR_WEIGHT, CLASS_PENALTY, MISS_PENALTY, MOST_COLOUR_GAP = 1.5, 0.2, 0.01, 0.2
# A lost object may turn up this far from its prediction, and further with each frame, up to a limit.
REACH, REACH_PER_MISS, MOST_REACH = 1.0, 0.05, 2.5
# Its side may have changed by this factor.
MOST_GROWTH = 1.4
# A newcomer with this share of its box in a known object of its class is taken for a part of that.
PART_SHARE = 0.7
