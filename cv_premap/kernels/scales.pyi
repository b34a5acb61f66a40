from cv_premap.arrays import Array, Floats, Ints, Size

class Scales:
    layers: Array  # LAYER records
    layer_view: Array  # the same as a typed view, which serves only as an argument of a scan
    sparse: bool
    def __init__(
        self,
        image: Size,
        window: Size,
        scale_factor: float,
        least: tuple[float, float],
        most: tuple[float, float],
        is_hog: bool,
        at_least_one: bool,
    ) -> None: ...
    def windows_of(self, hits: Array) -> tuple[Ints, Floats]: ...

def clip(boxes: Ints, width: int, height: int) -> bool: ...
