"""A Python function as a kernel.

With `window=[(-2, 2)]` and `scale=3`, a tile of indices 10 to 20 gives the function elements 8 to
22 of its input, and takes from it elements 30 to 60 of the result. The function may return those 30
elements. Or it may return 42, three for each that it was given, as a filter or a network with
"same" padding does. The 6 on each side, which saw that padding, are then dropped. So there are no
seams.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _trees
from ._apply import as_number, as_value, graph_of
from ._arrays import as_dtype, as_input, is_array
from ._fuse import Fused, fuse
from ._types import Array, Box, Integers, Modes, Number, Shape, as_integers, is_listed, shape_of
from ._value import Value

AxisWindow: TypeAlias = Sequence[int] | Literal["whole"]
Offsets: TypeAlias = tuple[int, int] | None  # None is the whole axis.


def _offsets(entry: AxisWindow) -> Offsets:
    if isinstance(entry, str) and entry == "whole":
        return None
    if not is_listed(entry) or len(entry) != 2:
        raise TypeError(
            f"a window has a (first, last) pair of offsets, or 'whole', for each axis, not "
            f"{entry!r}; that of a 5 x 5 filter is [(-2, 2), (-2, 2)]"
        )
    first, last = as_integers(entry)
    if first > last:
        raise ValueError(f"the window's offsets {entry!r} run backwards")
    return first, last


def _on_last_axes(entries: Sequence[Any], rank: int, fill: Any, what: str) -> list[Any]:
    if len(entries) > rank:
        raise ValueError(f"`{what}` is for {len(entries)} axes, but the input has {rank}")
    return [*[fill] * (rank - len(entries)), *entries]


@dataclass(frozen=True)
class _Tiles:
    """What the engine calls on each tile. Its lists have an entry for every axis."""

    function: Callable[..., Any]
    name: str
    form: _trees.Form
    window: list[Offsets]
    scale: list[int]
    dtypes: list[np.dtype[Any]]

    def __call__(self, tile: Box, arrays: tuple[Array, ...]) -> list[Array]:
        args, kwargs = _trees.rebuild(self.form, iter(arrays))
        returned = self.function(*args, **kwargs)
        results = list(returned) if isinstance(returned, tuple) else [returned]
        if len(results) != len(self.dtypes):
            raise ValueError(
                f"the kernel {self.name} returns {len(results)} arrays, but its `dtype` is for "
                f"{len(self.dtypes)}"
            )
        return [self._checked(r, d, tile) for r, d in zip(results, self.dtypes, strict=True)]

    def _checked(self, result: Any, dtype: np.dtype[Any], tile: Box) -> Array:
        if not is_array(result):
            raise TypeError(f"the kernel {self.name} must return an array, not {result!r}")
        array = as_input(result)
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise TypeError(
                f"the kernel {self.name} returns {array.dtype}, but its `dtype` is {dtype}"
            )
        own = tuple(n * scale for n, scale in zip(shape_of(tile), self.scale, strict=True))
        if array.shape == own:
            return array
        spans = [offsets or (0, 0) for offsets in self.window]
        axes = list(zip(own, self.scale, spans, strict=True))
        padded = tuple(n + (last - first) * scale for n, scale, (first, last) in axes)
        if array.shape != padded or any(first > 0 or last < 0 for first, last in spans):
            raise ValueError(
                f"the kernel {self.name} returns the shape {array.shape}, but its tile has "
                f"{own}, or with its window {padded}"
            )
        return array[tuple(slice(-first * s, n - first * s) for n, s, (first, _) in axes)]


@dataclass(frozen=True)
class _Declared:
    """A function with its declaration. Calling it adds the kernel to a graph."""

    function: Callable[..., Any]
    window: tuple[Offsets, ...]
    border: tuple[str, ...]
    value: int | float | None
    dtype: Any
    scale: Shape
    extents: Shape
    options: dict[str, Any]

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Value | tuple[Value, ...]:
        leaves: list[Any] = []
        form = _trees.flatten((args, kwargs), is_array, leaves)
        graph = graph_of(leaves)
        name = getattr(self.function, "__name__", type(self.function).__name__)
        if graph is None:
            raise TypeError(f"the kernel {name} needs an array")
        leaves = [as_value(graph, leaf) for leaf in leaves]
        x = leaves[0]
        window = _on_last_axes(self.window, x.ndim, (0, 0), "window")
        scale = _on_last_axes(self.scale, x.ndim, 1, "scale")
        given = self.dtype if isinstance(self.dtype, tuple) else [self.dtype]
        dtypes = [x.dtype if dtype is None else as_dtype(dtype) for dtype in given]
        tiles = _Tiles(self.function, name, form, window, scale, dtypes)
        spec = self._spec(tiles, leaves)
        made = graph._native.kernel([v._native for v in leaves], weakref.proxy(tiles), spec)
        graph._kernels.append(tiles)
        values = tuple(Value(graph, value) for value in made)
        return values if isinstance(self.dtype, tuple) else values[0]

    def _spec(self, tiles: _Tiles, inputs: list[Value]) -> dict[str, Any]:
        whole = [axis for axis, offsets in enumerate(tiles.window) if offsets is None]
        if self.extents and len(self.extents) != len(whole):
            raise ValueError(
                f"`extents` has {len(self.extents)} entries for {len(whole)} whole axes"
            )
        domain = list(inputs[0].shape)
        for axis, extent in zip(whole, self.extents, strict=False):
            domain[axis] = extent
        shape = [extent * scale for extent, scale in zip(domain, tiles.scale, strict=True)]
        blocks = [(scale, 0, scale) for scale in tiles.scale]
        return self.options | {
            "name": tiles.name,
            "reads": [self._read(tiles, value, inputs[0]) for value in inputs],
            "writes": [(dtype, shape, blocks) for dtype in tiles.dtypes],
            "domain": domain,
            "unsplit_axes": whole,
        }

    def _read(self, tiles: _Tiles, value: Value, first: Value) -> tuple[Any, ...]:
        if value.ndim == 0:
            return [], ["undefined"], None
        extents = zip(tiles.window, value.shape, first.shape, strict=False)
        if value.ndim != first.ndim or any(offsets and a != b for offsets, a, b in extents):
            raise ValueError(
                f"the inputs {first!r} and {value!r} of the kernel {tiles.name} may differ only on "
                "whole axes; give the function other arrays through a closure"
            )
        window = [span and (1, span[0], span[1] - span[0] + 1) for span in self.window]
        return window, self.border, self.value


def kernel(
    window: Sequence[AxisWindow] = (),
    border: Modes | None = None,
    *,
    value: Number | None = None,
    dtype: DTypeLike | tuple[DTypeLike, ...] | None = None,
    scale: Sequence[int] = (),
    extents: Integers = (),
    step: Sequence[int] = (),
    max_tile: Sequence[int] = (),
    serial: bool = False,
    cost: float = 10,
) -> Callable[[Callable[..., Any]], Fused]:
    """Makes a function of NumPy arrays a kernel, which is called on one tile at a time.

    The function gets a read-only view of each input, with the window around the tile. It returns
    the tile, with or without that margin. All lists are for the last axes.

    window: the (first, last) offsets that one result reads on each axis, or "whole".
    border: what lies outside the input: "constant", with `value`, "edge", "reflect", "symmetric",
        "wrap" or "undefined".
    dtype: that of the result, by default the first input's. A tuple is for several results.
    scale: how many results there are for each element of the input.
    extents: those of the result on the whole axes, if they differ from the input's.
    step: tiles start and end at multiples of it. What then lies beyond the windows is garbage.
    max_tile: no tile is larger, where 0 is no limit.
    serial: one tile at a time, in order, for code that is not thread-safe.
    cost: nanoseconds for each element, roughly.
    """
    if callable(window):
        raise TypeError("a kernel declares its window: write @kernel(window, border)")
    offsets = tuple(map(_offsets, window))
    if border is None and any(span not in (None, (0, 0)) for span in offsets):
        raise TypeError("a window that reaches beyond its element needs a `border`, such as 'edge'")
    declare = functools.partial(
        _Declared,
        window=offsets,
        border=(border or "undefined",) if isinstance(border, str | None) else tuple(border),
        value=None if value is None else as_number(value),
        dtype=dtype,
        scale=as_integers(scale),
        extents=as_integers(extents),
        options={
            "step": as_integers(step),
            "max_tile": as_integers(max_tile),
            "serial": bool(serial),
            "cost": float(cost),
        },
    )

    def decorate(function: Callable[..., Any]) -> Fused:
        fused = fuse(declare(function))
        functools.update_wrapper(fused, function, updated=())
        return fused

    return decorate
