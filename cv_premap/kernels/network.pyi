from collections.abc import Sequence

from cv_premap.arrays import Array

class Workspace: ...

class Network:
    def __init__(
        self, pixel_places: Array, activations: int, layers: Sequence[tuple[Array, ...]]
    ) -> None: ...
    def run(self, pixels: memoryview, frames: Array, outputs: Array, workspace: Workspace) -> None: ...
