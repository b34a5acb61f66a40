"""The engine's records and codes as Python sees them, derived from the kernels' own declarations."""
import numpy as np

from engine.records cimport GREY, OPPONENT, TONE, Hit, Layer

cdef Layer layer
cdef Hit hit
cdef Layer[:] layers = <Layer[:1]>&layer
cdef Hit[:] hits = <Hit[:1]>&hit

LAYER = np.asarray(layers).dtype
HIT = np.asarray(hits).dtype
COLOURS = {"GREY": GREY, "TONE": TONE, "OPPONENT": OPPONENT}
