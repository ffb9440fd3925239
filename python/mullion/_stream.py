"""Files, and anything that can be sliced, as the sources and sinks of a stream."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import Spec, as_input, as_output, expect_like, is_in_memory
from ._graph import checked_path, existing
from ._overlap import expect_apart
from ._types import Array, Box, Path, Shape, shape_of

if TYPE_CHECKING:
    from ._plan import Plan


@dataclass(frozen=True)
class StreamReport:
    parts: int
    passes: int  # More than one if something had to be complete before the rest could start.
    memory_bytes: int  # The most that the engine held at once.
    spilled_bytes: int


def options(
    memory: int,
    boxes: dict[str, Any],
    spill_folder: Path | None,
    progress: Callable[[float], object] | None,
) -> dict[str, Any]:
    return {
        "memory": operator.index(memory),
        "boxes": boxes,
        "spill_folder": os.fspath(spill_folder or ""),
        "progress": progress,
    }


def describe_file(path: Path) -> Spec:
    """A grey image has two axes, as it has from Python's libraries."""
    shape, dtype = _native.describe_file(existing(path))
    is_grey = shape[2:] == (1,) and not os.fspath(path).lower().endswith(".npy")
    return Spec(shape[:2] if is_grey else shape, dtype)


def _block(thing: Any) -> Shape:
    """The extents in which Zarr or HDF5 stores it."""
    block = getattr(thing, "shards", None) or getattr(thing, "chunks", None) or ()
    return tuple(block) if all(isinstance(extent, int) for extent in block) else ()


def _is_viewed(thing: Any) -> bool:
    """An array that would have to be converted goes slice by slice instead."""
    if isinstance(thing, np.ndarray):
        return _native.signature((np.asarray(thing),)) is not None
    return is_in_memory(thing)


def _source(thing: Any, wanted: Any, what: str) -> object:
    if isinstance(thing, str | os.PathLike):
        return wanted.dtype, wanted.shape, (), existing(thing)
    if _is_viewed(thing):
        expect_like(array := as_input(thing), wanted, what)
        return array
    expect_like(thing, wanted, what)

    def read(box: Box) -> Array:
        part = as_input(thing[box])
        expect_like(part, Spec(shape_of(box), wanted.dtype), f"the slice {box} of {what}")
        return part

    return wanted.dtype, wanted.shape, _block(thing), read


def _sink(thing: Any, wanted: Any, what: str) -> object:
    if isinstance(thing, str | os.PathLike):
        return wanted.dtype, wanted.shape, (), checked_path(thing)
    if _is_viewed(thing):
        expect_like(array := as_output(thing), wanted, what)
        return array
    expect_like(thing, wanted, what)
    if not hasattr(thing, "__setitem__"):
        raise TypeError(f"{what} is a {type(thing).__name__}, whose slices cannot be assigned")
    return wanted.dtype, wanted.shape, _block(thing), thing.__setitem__


def run(
    plan: Plan, sources: Mapping[str, Any], sinks: Mapping[str, Any], given: dict[str, Any]
) -> StreamReport:
    expect_apart(sources, sinks)
    reading = {n: _source(s, plan.tensor(n), f"the source {n!r}") for n, s in sources.items()}
    writing = {}
    for name, sink in sinks.items():
        tensor, spans = plan.tensor(name), given["boxes"].get(name)
        shape = tensor.shape if spans is None else [stop - start for start, stop in spans]
        writing[name] = _sink(sink, Spec(shape, tensor.dtype), f"the sink {name!r}")
    ends = [*reading.values(), *writing.values()]
    is_sliced = any(isinstance(end, tuple) and callable(end[-1]) for end in ends)
    if is_sliced:
        given = given | {"memory": given["memory"] // 2}  # Each slice is an array in Python too.
    try:
        return StreamReport(*plan._native.stream(reading, writing, given))
    except ValueError as error:
        if is_sliced and "but the budget is" in str(error):
            raise ValueError(f"{error}; that is half of `memory`, as slices are copied") from None
        raise
