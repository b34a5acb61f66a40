from cv_premap.arrays import Array

def cut(
    pixels: Array | memoryview, frames: Array, styles: Array, pixel_places: Array, inputs: Array
) -> None: ...
