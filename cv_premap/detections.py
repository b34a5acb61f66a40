"""The one result type, which the steps of detection pass along and `detect` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cv_premap.arrays import Array, Floats, Ints
from cv_premap.libraries import require

if TYPE_CHECKING:
    import supervision

DEFAULT_NAMES = ("object",)  # of a model that records none
_TYPES = dict.fromkeys(("scores", "points", "angles", "ids")) | dict.fromkeys(
    ("labels", "views", "support"), np.int32
)


@dataclass(frozen=True, eq=False, init=False)
class Detections:
    """Objects found in one image, best first. Every array has a row for each object."""

    boxes: Array  # (n, 4): x, y, width, height; int32 from `detect`, and float64 between its steps
    scores: Floats  # (n,)
    labels: Ints  # (n,): indices into `names`
    names: tuple[str, ...]  # the model's classes
    points: Array | None  # (n, k, 2): x and y of each key point
    angles: Array | None  # (n,): degrees, clockwise on screen; the boxes stay upright
    ids: Array | None  # (n,): the same for one object in every frame
    views: Ints | None  # (n,): which of a pre-mapped model's views found the box
    support: Ints | None  # (n,): how many of its windows were merged into the box

    def __init__(
        self,
        boxes: ArrayLike,
        scores: ArrayLike,
        labels: ArrayLike | None = None,
        names: Sequence[str] = DEFAULT_NAMES,
        points: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        views: ArrayLike | None = None,
        support: ArrayLike | None = None,
    ) -> None:
        # Filling the dict is much quicker than a frozen dataclass's own way, and small images feel that.
        fields = vars(self)
        fields["scores"] = scores = np.asarray(scores)
        if labels is None:
            labels = np.zeros(len(scores), np.int32)
        optional = {"points": points, "angles": angles, "ids": ids, "views": views, "support": support}
        self._fill({"boxes": boxes, "labels": labels, "names": names} | optional)

    @classmethod
    def empty(cls, names: Sequence[str] = DEFAULT_NAMES) -> Detections:
        return cls(np.empty((0, 4), np.int32), np.empty(0), names=names)

    @classmethod
    def joined(cls, parts: Sequence[Detections]) -> Detections:
        """The objects of one or more parts in turn, which must all have the same fields."""
        joined = object.__new__(Detections)
        for name, value in vars(parts[0]).items():
            is_shared = value is None or name == "names"
            vars(joined)[name] = value if is_shared else np.concatenate([vars(part)[name] for part in parts])
        return joined

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: int | np.integer[Any] | slice | Sequence[int] | Array) -> Detections:
        """The objects that a mask, a slice or a list of indices picks. An integer picks a set of one."""
        rows = index if isinstance(index, slice) else np.arange(len(self.scores))[index, ...].ravel()
        picked = object.__new__(Detections)
        fields = vars(picked)
        for name, value in vars(self).items():
            fields[name] = value if value is None or name == "names" else value[rows]
        return picked

    def replace(self, **changes: Any) -> Detections:
        """The same objects with some fields changed."""
        if "scores" in changes and len(changes["scores"]) != len(self.scores):
            return Detections(**(vars(self) | changes))
        changed = object.__new__(Detections)
        vars(changed).update(vars(self))
        changed._fill(changes)
        return changed

    @property
    def xyxy(self) -> Array:
        """The boxes as left, top, right and bottom, where right is x + width."""
        return np.hstack([self.boxes[:, :2], self.boxes[:, :2] + self.boxes[:, 2:]])

    def to_supervision(self) -> supervision.Detections:
        """The boxes, scores, classes and ids as the supervision library holds them."""
        require("to_supervision()", "supervision")
        import supervision

        return supervision.Detections(
            xyxy=self.xyxy.astype(np.float32),
            confidence=self.scores.astype(np.float64),
            class_id=self.labels.astype(int),
            tracker_id=None if self.ids is None else self.ids.astype(int),
            data={"class_name": np.array(self.names)[self.labels]},
        )

    def _fill(self, values: dict[str, Any]) -> None:
        fields, count = vars(self), len(self.scores)
        for name, value in values.items():
            if name == "names":
                value = tuple(value)
            elif name == "boxes":
                value = np.asarray(value).reshape(count, 4)
            elif value is not None and len(value := np.asarray(value, _TYPES[name])) != count:
                raise ValueError(f"there are {count} scores, but another field has {len(value)} rows")
            fields[name] = value
