"""NumPy's indexing: a slice, then a reshape for integers and None, then a gather for arrays."""

import operator
from typing import Any

import numpy as np

from . import ops
from ._apply import as_value
from ._arrays import as_input
from ._types import is_listed
from ._value import Value


def _is_index_array(part: Any) -> bool:
    return isinstance(part, Value | bool | np.bool_) or is_listed(part)


def _expanded(x: Value, parts: tuple[Any, ...]) -> list[Any]:
    """With an entry for every axis, and no ellipsis."""
    dots = [k for k, part in enumerate(parts) if part is Ellipsis]
    missing = x.ndim - sum(part is not None and part is not Ellipsis for part in parts)
    if len(dots) > 1:
        raise IndexError("an index can have only one ellipsis")
    if missing < 0:
        raise IndexError(f"too many indices for {x!r}")
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _position(part: Any, extent: int) -> int:
    if not hasattr(part, "__index__"):
        raise IndexError(f"an index is an integer, a slice, ..., None or an array, not {part!r}")
    position = operator.index(part)
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of bounds for an axis of {extent}")
    return position % extent


def coordinates(x: Value, indices: Any, extent: int) -> Value:
    """Negative indices count from the end. Traced ones cannot be checked, so they are clamped."""
    if not isinstance(indices, Value):
        indices = as_input(indices) if np.size(indices) else np.zeros(np.shape(indices), int)
    if indices.dtype.kind == "b":
        raise IndexError("a mask would make the shape depend on the elements; use ml.where")
    if indices.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {indices.dtype}; cast them with .astype")
    if not isinstance(indices, Value):
        for end in (indices.min(), indices.max()) if indices.size else ():
            _position(end, extent)
        return as_value(x.graph, indices.astype(np.int64) % max(extent, 1))
    if indices.dtype.kind == "u":
        return indices
    wide = indices.astype(np.promote_types(indices.dtype, np.int32))
    return ops.select(wide < 0, wide + extent, wide)


def _sliced(x: Value, parts: list[Any]) -> tuple[Value, dict[int, Any]]:
    """Applies all but the arrays, which it returns by their axes in the result."""
    ranges: list[slice] = []
    shape: list[int] = []
    arrays: dict[int, Any] = {}
    for part in parts:
        extent = 1 if part is None else x.shape[len(ranges)]
        if part is None:
            shape.append(1)
        elif isinstance(part, slice):
            ranges.append(part)
            shape.append(len(range(extent)[part]))
        elif _is_index_array(part):
            ranges.append(slice(None))
            arrays[len(shape)] = part
            shape.append(extent)
        else:
            ranges.append(slice(start := _position(part, extent), start + 1))
    axes = [axis for axis, span in enumerate(ranges) if span != slice(None)]
    if axes:
        spans = [ranges[axis] for axis in axes]
        steps = [1 if span.step is None else span.step for span in spans]
        x = ops.slice(x, [s.start for s in spans], [s.stop for s in spans], steps, axes)
    return (x if x.shape == tuple(shape) else ops.reshape(x, shape)), arrays


def index(x: Value, key: Any) -> Value:
    parts = key if isinstance(key, tuple) else (key,)
    x, arrays = _sliced(x, _expanded(x, parts))
    if not arrays:
        return x
    found = [coordinates(x, indices, x.shape[axis]) for axis, indices in arrays.items()]
    # Integers count as arrays here. If those are not side by side, their axes come first.
    places = [k for k, p in enumerate(parts) if not (p is None or p is ... or isinstance(p, slice))]
    if places[-1] - places[0] < len(places):
        return ops.sample(x, found, min(arrays))
    rest = [axis for axis in range(x.ndim) if axis not in arrays]
    return ops.sample(ops.transpose(x, [*arrays, *rest]), found, 0)
