from cv_premap.arrays import Array, Ints

def fit(
    descriptors: Array,
    weights: Array,
    targets: Array,
    candidates: Array,
    mapping: int,
    ridge: float,
    by_coordinate: bool,
    found: Array,
    dots: Ints,
) -> float: ...
