"""Refuses a stream whose sink would overwrite a source, or another sink.

Two objects can stand for the same elements: `file["a"]` of h5py is a new one each time, and so is
each `np.load` of a mapped file. So each end is asked where it is stored, as a *place*: a name for
the storage, and a range of bytes in it. The engine itself compares the memory that it views.
"""

import itertools
import math
import mmap
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds


class _Place(NamedTuple):
    storage: object
    start: float = 0
    stop: float = math.inf
    mapping: object = None  # Within one, addresses tell more exactly what overlaps.


def _is_path(thing: object) -> bool:
    return isinstance(thing, str | os.PathLike)


def _place_in_file(array: Any) -> _Place | None:
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not isinstance(whole.base, mmap.mmap) or getattr(whole, "filename", None) is None:
        return None
    start, stop = (at - byte_bounds(whole)[0] + whole.offset for at in byte_bounds(array))
    return _Place(os.path.realpath(whole.filename), start, stop, whole.base)


def _place(thing: Any) -> _Place | None:
    if _is_path(thing):
        return _Place(os.path.realpath(thing))
    if isinstance(thing, np.ndarray):
        return _place_in_file(thing)
    if (h5py := sys.modules.get("h5py")) and isinstance(thing, h5py.Dataset):
        return _Place(thing.id)
    if (zarr := sys.modules.get("zarr")) and isinstance(thing, zarr.Array):
        return _Place(str(thing.store_path)) if hasattr(thing, "store_path") else None
    return None


def _overlap(a: Any, b: Any, places: Mapping[int, _Place | None]) -> bool:
    if a is b or (
        isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.shares_memory(a, b)
    ):
        return True
    one, other = places[id(a)], places[id(b)]
    if one is None or other is None or (one.mapping is other.mapping is not None):
        return False
    return one.storage == other.storage and max(one.start, other.start) < min(one.stop, other.stop)


def expect_apart(sources: Mapping[str, Any], sinks: Mapping[str, Any]) -> None:
    places = {id(end): _place(end) for end in (*sources.values(), *sinks.values())}
    for name, sink in sinks.items():
        # A file is replaced only at the end.
        if not _is_path(sink) and any(_overlap(end, sink, places) for end in sources.values()):
            raise ValueError(f"the sink {name!r} would overwrite a source before it is read")
    for (first, a), (second, b) in itertools.combinations(sinks.items(), 2):
        if _overlap(a, b, places):
            raise ValueError(f"the sinks {first!r} and {second!r} would overwrite each other")
