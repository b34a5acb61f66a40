from cv_premap.arrays import Array, Floats, Image, Ints

BLOCK: int

class Splitter:
    def __init__(
        self, windows: Image, chosen: Array, norms: Array | None, rects: Ints, weights: Array, tilted: Array
    ) -> None: ...
    def responses(self) -> Array: ...
    def gains(self, masses: Array, discrete: bool) -> Floats: ...
