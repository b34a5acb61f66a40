from cv_premap.arrays import Floats, Ints

def suppress(
    boxes: Floats,
    votes: Floats,
    eligible: int,
    overlap: float,
    agreement: float,
    comparisons: float,
    leaders: Ints,
    support: Ints,
    merged: Floats,
) -> int: ...
