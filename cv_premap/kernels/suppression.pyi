from cv_premap.arrays import Floats, Ints

def suppress(
    boxes: Floats,
    labels: Ints,
    votes: Floats,
    eligible: int,
    overlaps: tuple[float, float, float, float],
    comparisons: float,
    leaders: Ints,
    support: Ints,
    merged: Floats,
) -> int: ...
