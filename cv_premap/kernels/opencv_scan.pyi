from types import SimpleNamespace

from cv_premap.families.opencv.plan import Plan

constants: SimpleNamespace  # the integers of cython_ext/opencv/plan.pxd that a plan depends on

class Scanner:
    def __init__(self, source: Plan) -> None: ...
    @property
    def capsule(self) -> object: ...
