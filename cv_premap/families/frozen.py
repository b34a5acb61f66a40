"""Checked, read-only arrays, which every model is made of."""

from __future__ import annotations

from dataclasses import fields
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cv_premap.arrays import Array
from cv_premap.errors import InputError


class Frozen:
    """A dataclass of read-only arrays, which pickling and copying keep read-only."""

    def _freeze(self, name: str, dtype: DTypeLike, shape: tuple[int, ...], allow_nan: bool = False) -> None:
        object.__setattr__(self, name, frozen_array(getattr(self, name), name, dtype, shape, allow_nan))

    def __reduce__(self) -> tuple[Any, ...]:
        values = (getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]
        # A read-only mapping cannot be pickled; the constructor makes it read-only again.
        return type(self), tuple(
            dict(value) if type(value) is MappingProxyType else value for value in values
        )


def frozen_array(
    values: ArrayLike, name: str, dtype: DTypeLike, shape: tuple[int, ...], allow_nan: bool = False
) -> Array:
    """A read-only copy. A length of -1 in `shape` stands for any."""
    given = np.asarray(values)
    if given.ndim != len(shape) or any(
        want not in (-1, got) for want, got in zip(shape, given.shape, strict=True)
    ):
        raise InputError(f"the {name} have shape {given.shape} where {shape} is needed")
    with np.errstate(invalid="ignore", over="ignore"):
        array = given.astype(dtype, order="C")
    # On small arrays, counting is several times as quick as `any` and `all`.
    if dtype is np.float32 and np.count_nonzero(np.isinf(array) if allow_nan else ~np.isfinite(array)):
        raise InputError(f"the {name.replace('_', ' ')} include a value that is not a finite 32-bit number")
    if dtype is np.int32 and given.dtype != np.int32 and np.count_nonzero(array != given):
        raise InputError(f"the {name} include a value that is not a whole 32-bit number")
    array.flags.writeable = False
    return array


def require(valid: Array, problem: str) -> None:
    """Raise for the first row of `valid` that is not all true. `problem` has {} for its index."""
    if np.count_nonzero(valid) < valid.size:
        raise InputError(problem.format(np.argwhere(~valid)[0, 0]))


def check_range(what: str, values: float | tuple[float, ...], least: float, most: float) -> None:
    if not all(least <= value <= most for value in np.ravel(values)):
        raise InputError(f"{what} must be from {least:g} to {most:g}, not {values}")
