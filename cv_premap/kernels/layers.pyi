from cv_premap.arrays import Array, Ints

def product(
    left: Array,
    rows: Ints,
    steps: Ints,
    right: Array,
    scale: float,
    values: Array,
    value_rows: Ints,
    value_columns: Ints,
    add: bool,
) -> None: ...
def quantise(values: Array, whole: Array) -> float: ...
def pair_halves(values: Array, paired: Array) -> None: ...
def normalise(
    sums: Array, affine: Array, epsilon: float, moments: Array, result: Array, result_rows: Ints
) -> None: ...
def normalise_backwards(
    sums: Array,
    affine: Array,
    epsilon: float,
    moments: Array,
    result_gradient: Array,
    result_rows: Ints,
    affine_gradient: Array,
) -> None: ...
