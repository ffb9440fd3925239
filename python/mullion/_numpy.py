"""NumPy's functions, written with the ops. NumPy's own call these when they meet a traced value."""

import builtins
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from . import _indexing, ops
from ._apply import as_value, graph_of, is_float, is_number
from ._arrays import as_dtype, as_input
from ._types import Integers, Modes, Number, Operand, as_integers, is_listed
from ._value import Value

# fmt: off
__all__ = [
    "absolute", "all", "amax", "amin", "any", "arctan", "arctan2", "argmax", "argmin", "around",
    "astype", "bitwise_and", "bitwise_or", "bitwise_xor", "broadcast_to", "clip", "concat",
    "concatenate", "cumsum", "diff", "divide", "dstack", "equal", "expand_dims", "flip", "fliplr",
    "flipud", "floor_divide", "full_like", "greater", "greater_equal", "histogram", "hstack",
    "hypot", "invert", "isfinite", "isinf", "isnan", "left_shift", "less", "less_equal", "log2",
    "log10", "logical_and", "logical_not", "logical_or", "logical_xor", "matmul", "max", "maximum",
    "mean", "min", "minimum", "moveaxis", "multiply", "negative", "not_equal", "ones_like", "pad",
    "power", "ravel", "reciprocal", "remainder", "repeat", "right_shift", "rint", "roll", "rot90",
    "sign", "split", "square", "squeeze", "stack", "std", "subtract", "sum", "swapaxes", "take",
    "tile", "transpose", "true_divide", "trunc", "var", "vstack", "where", "zeros_like",
]
# fmt: on

subtract, multiply, divide, true_divide, negative = ops.sub, ops.mul, ops.div, ops.div, ops.neg
floor_divide, remainder, absolute, rint = ops.floor_div, ops.mod, ops.abs, ops.round
maximum, minimum, arctan2, broadcast_to, astype = (
    ops.max,
    ops.min,
    ops.atan2,
    ops.broadcast,
    ops.cast,
)
equal, not_equal, less, less_equal = ops.eq, ops.ne, ops.lt, ops.le
greater, greater_equal, left_shift, right_shift = ops.gt, ops.ge, ops.shl, ops.shr
bitwise_and, bitwise_or, bitwise_xor, invert = ops.and_, ops.or_, ops.xor, ops.not_


def _array(x: Operand) -> Any:
    """Something with a shape and a type."""
    return x if isinstance(x, Value) else as_input(x)


def _as(x: Any, dtype: DTypeLike) -> Any:
    return x if x.dtype == dtype else ops.cast(x, dtype)


# Elementwise


def _truth(x: Operand) -> Any:
    return _as(_array(x), bool)


def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """`a` where the condition holds, and else `b`. Both are computed."""
    return ops.select(_truth(condition), a, b)


def logical_and(a: Operand, b: Operand) -> Value:
    """Whether neither is zero."""
    return ops.and_(_truth(a), _truth(b))


def logical_or(a: Operand, b: Operand) -> Value:
    """Whether either is not zero."""
    return ops.or_(_truth(a), _truth(b))


def logical_xor(a: Operand, b: Operand) -> Value:
    """Whether just one is not zero."""
    return ops.xor(_truth(a), _truth(b))


def logical_not(x: Operand) -> Value:
    """Whether it is zero."""
    return ops.not_(_truth(x))


def clip(
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
) -> Value:
    """minimum(maximum(x, min), max). A bound that is None is open. NumPy has two names for each."""
    min, max = a_min if min is None else min, a_max if max is None else max
    result: Value = _array(x)
    if result.dtype.kind in "iu":  # As in NumPy, an integer beyond the type's range bounds nothing.
        limits = np.iinfo(result.dtype)
        min = None if isinstance(min, int) and min <= limits.min else min
        max = None if isinstance(max, int) and max >= limits.max else max
    result = result if min is None else ops.max(result, min)
    return result if max is None else ops.min(result, max)


def power(x: Operand, exponent: Operand) -> Value:
    """x ** exponent. Integers take only an exponent that is a whole number, and wrap."""
    if is_number(x) or type(exponent) is not int or _array(x).dtype.kind not in "iu":
        return ops.pow(x, exponent)
    if exponent < 0:
        raise ValueError("integers have no negative powers; cast them to floats with .astype")
    if exponent < 2:
        return ops.add(x, 0) if exponent else ones_like(x)
    even = square(power(x, exponent // 2))
    return ops.mul(even, x) if exponent % 2 else even


def square(x: Operand) -> Value:
    """x * x."""
    return ops.mul(x, x)


def reciprocal(x: Operand) -> Value:
    """1 / x, on floats."""
    return ops.div(1, x)


def hypot(a: Operand, b: Operand) -> Value:
    """sqrt(a * a + b * b). Unlike NumPy's, it overflows where the squares do."""
    a, b = (x * x if isinstance(x, int | float) else square(x) for x in (a, b))
    return ops.sqrt(ops.add(a, b))


def arctan(x: Operand) -> Value:
    """The inverse tangent of floats."""
    return ops.atan2(x, 1)


def log2(x: Operand) -> Value:
    """log(x) / log(2), which need not be exact for a power of 2."""
    return ops.div(ops.log(x), math.log(2))


def log10(x: Operand) -> Value:
    """log(x) / log(10), which need not be exact for a power of 10."""
    return ops.div(ops.log(x), math.log(10))


def sign(x: Operand) -> Value:
    """-1, 0 or 1, and NaN for NaN."""
    positive = where(ops.gt(x, 0), 1, x)
    return positive if positive.dtype.kind == "u" else where(ops.lt(x, 0), -1, positive)


def trunc(x: Operand) -> Value:
    """Rounds floats towards zero."""
    return where(ops.lt(x, 0), ops.ceil(x), ops.floor(x))


def around(x: Operand, decimals: int = 0) -> Value:
    """Rounds floats to this many decimals, with halves to even."""
    scale = 10.0 ** abs(decimals)
    if decimals == 0:
        return ops.round(x)
    if decimals > 0:
        return ops.round(ops.mul(x, scale)) / scale
    return ops.round(ops.div(x, scale)) * scale


def isnan(x: Operand) -> Value:
    """Whether it is NaN."""
    return ops.ne(x, x)


def isinf(x: Operand) -> Value:
    """Whether it is infinite."""
    return ops.eq(ops.abs(x), math.inf) if is_float(_array(x).dtype) else isnan(x)


def isfinite(x: Operand) -> Value:
    """Whether it is neither infinite nor NaN."""
    return ops.lt(ops.abs(x), math.inf) if is_float(_array(x).dtype) else ops.eq(x, x)


def full_like(x: Operand, fill_value: Number, dtype: DTypeLike | None = None) -> Value:
    """One number, in the shape of `x`, and by default in its type."""
    x = _array(x)
    fill = np.array(fill_value, x.dtype if dtype is None else as_dtype(dtype))
    return ops.broadcast(as_value(x.graph, fill) if isinstance(x, Value) else fill, x.shape)


def zeros_like(x: Operand, dtype: DTypeLike | None = None) -> Value:
    """Zeros in the shape of `x`."""
    return full_like(x, 0, dtype)


def ones_like(x: Operand, dtype: DTypeLike | None = None) -> Value:
    """Ones in the shape of `x`."""
    return full_like(x, 1, dtype)


# Reductions


def _axes(x: Any, axis: Integers | None) -> tuple[int, ...]:
    if isinstance(axis, Value):
        raise TypeError("an axis must be an integer; for two arrays, use maximum or minimum")
    return normalize_axis_tuple(as_integers(range(x.ndim) if axis is None else axis), x.ndim)


def _reduce(kind: str, x: Any, axis: Integers | None, keepdims: bool) -> Value:
    if x.dtype == bool:
        return ops.cast(_reduce(kind, ops.cast(x, np.uint8), axis, keepdims), bool)
    return ops.reduce(x, kind, _axes(x, axis), keepdims)


def _summable(x: Operand, dtype: DTypeLike | None, wide: DTypeLike | None = None) -> Any:
    x = _array(x)
    if dtype is None and not is_float(x.dtype):
        dtype = wide or (np.uint64 if x.dtype.kind == "u" else np.int64)
    return x if dtype is None else _as(x, as_dtype(dtype))


def sum(
    x: Operand,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Value:
    """As in NumPy, integers are added in 64 bits unless `dtype` says otherwise."""
    return _reduce("sum", _summable(x, dtype), axis, keepdims)


def mean(
    x: Operand,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Value:
    """As in NumPy, that of integers is a float64 unless `dtype` says otherwise."""
    return _reduce("mean", _summable(x, dtype, np.float64), axis, keepdims)


def var(
    x: Operand, axis: Integers | None = None, *, ddof: int = 0, keepdims: bool = False
) -> Value:
    """The variance, in two passes."""
    x = _summable(x, None, np.float64)
    count = math.prod(x.shape[a] for a in _axes(x, axis))
    result = mean(square(ops.sub(x, mean(x, axis, keepdims=True))), axis, keepdims=keepdims)
    return result * (count / (count - ddof) if count > ddof else math.inf) if ddof else result


def std(
    x: Operand, axis: Integers | None = None, *, ddof: int = 0, keepdims: bool = False
) -> Value:
    """The standard deviation."""
    return ops.sqrt(var(x, axis, ddof=ddof, keepdims=keepdims))


def max(x: Operand, axis: Integers | None = None, *, keepdims: bool = False) -> Value:
    """The greatest element along these axes. For two arrays, use `maximum`."""
    return _reduce("max", _array(x), axis, keepdims)


def min(x: Operand, axis: Integers | None = None, *, keepdims: bool = False) -> Value:
    """The least element along these axes. For two arrays, use `minimum`."""
    return _reduce("min", _array(x), axis, keepdims)


amax, amin = max, min


def any(x: Operand, axis: Integers | None = None, *, keepdims: bool = False) -> Value:
    """Whether any element is not zero."""
    return ops.gt(sum(_truth(x), axis, keepdims=keepdims), 0)


def all(x: Operand, axis: Integers | None = None, *, keepdims: bool = False) -> Value:
    """Whether no element is zero."""
    return ops.not_(any(logical_not(x), axis, keepdims=keepdims))


def _position(kind: str, x: Any, axis: int | None, keepdims: bool) -> Value:
    x = _as(x, np.uint8) if x.dtype == bool else x
    if axis is not None:
        return ops.reduce(x, kind, _axes(x, axis), keepdims)
    return ops.reshape(ops.reduce(ravel(x), kind, 0), [1] * x.ndim * keepdims)


def argmax(x: Operand, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The first index of the greatest element."""
    return _position("argmax", _array(x), axis, keepdims)


def argmin(x: Operand, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The first index of the least element."""
    return _position("argmin", _array(x), axis, keepdims)


def cumsum(x: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Value:
    """Running sums, in the type that `sum` has."""
    return ops.scan(_summable(ravel(x) if axis is None else x, dtype), axis or 0)


def histogram(x: Operand, bins: int, range: tuple[float, float] | None = None) -> Value:
    """Counts in equal parts of `range`, without NumPy's edges; or of each integer below `bins`."""
    if range is None:
        return ops.histogram(x, bins)
    low, high = map(float, range)
    if not isinstance(x, Value):
        raise TypeError("a histogram with a range needs a traced value; call it in ml.fuse")
    return Value(x.graph, x.graph._native.histogram(x._native, operator.index(bins), low, high))


def matmul(a: Operand, b: Operand) -> Value:
    """a @ b. With a vector, as in `rgb @ weights`, it is a sum of products, which fuses."""
    left, right = _array(a), _array(b)
    if builtins.min(left.ndim, right.ndim) != 1:
        return ops.matmul(*_alike([left, right]))
    axis = -1 if right.ndim == 1 else -2
    if left.shape[-1] != right.shape[axis]:
        raise ValueError(f"matmul: the shapes {left.shape} and {right.shape} do not fit")
    products = ops.mul(left if right.ndim == 1 else expand_dims(left, 1), right)
    return sum(products, axis, products.dtype)


# Movement


def ravel(x: Operand) -> Value:
    """All elements on one axis."""
    return ops.reshape(x, _array(x).size)


def transpose(x: Operand, axes: Integers | None = None) -> Value:
    """Axis k of the result is axis axes[k] of `x`. By default they are reversed."""
    return ops.transpose(x, range(_array(x).ndim)[::-1] if axes is None else axes)


def swapaxes(x: Operand, axis1: int, axis2: int) -> Value:
    """Exchanges two axes."""
    order = list(range(_array(x).ndim))
    a, b = (normalize_axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[a], order[b] = b, a
    return ops.transpose(x, order)


def moveaxis(x: Operand, source: Integers, destination: Integers) -> Value:
    """Moves axes to new places, and keeps the order of the others."""
    x = _array(x)
    moved = dict(zip(_axes(x, destination), _axes(x, source), strict=True))
    rest = (axis for axis in _axes(x, None) if axis not in moved.values())
    return ops.transpose(x, [moved[k] if k in moved else next(rest) for k in _axes(x, None)])


def _like(x: Operand) -> Any:
    """An array of its shape that takes no memory, on which NumPy can work out another shape."""
    return np.broadcast_to(False, _array(x).shape)


def expand_dims(x: Operand, axis: Integers) -> Value:
    """Adds axes of extent 1."""
    return ops.reshape(x, np.expand_dims(_like(x), as_integers(axis)).shape)


def squeeze(x: Operand, axis: Integers | None = None) -> Value:
    """Removes axes of extent 1."""
    return ops.reshape(x, _like(x).squeeze(None if axis is None else as_integers(axis)).shape)


def flip(x: Operand, axis: Integers | None = None) -> Value:
    """Reverses these axes, or all."""
    axes = _axes(_array(x), axis)
    return ops.slice(x, [None] * len(axes), [None] * len(axes), [-1] * len(axes), axes)


def flipud(x: Operand) -> Value:
    """Reverses the first axis."""
    return flip(x, 0)


def fliplr(x: Operand) -> Value:
    """Reverses the second axis."""
    return flip(x, 1)


def rot90(x: Operand, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Value:
    """Turns it `k` quarters, from the first of the axes towards the second."""
    first, second = _axes(_array(x), axes)
    flipped = flip(x, [[], [second], [first, second], [first]][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


def roll(x: Operand, shift: Integers, axis: Integers | None = None) -> Value:
    """Moves element i to (i + shift) mod n, along these axes or in the flattened array."""
    if axis is None:
        return ops.reshape(ops.roll(ravel(x), builtins.sum(as_integers(shift))), _array(x).shape)
    shifts: dict[int, int] = {}
    for by, along in np.broadcast(as_integers(shift), as_integers(axis)):
        along = normalize_axis_index(along, _array(x).ndim)
        shifts[along] = shifts.get(along, 0) + int(by)
    return ops.roll(x, list(shifts.values()), list(shifts))


def pad(
    x: Operand,
    pad_width: ArrayLike,
    mode: Modes = "constant",
    *,
    constant_values: Number | None = None,
    value: Number | None = None,
    axes: Integers | None = None,
    interior: Integers | None = None,
) -> Value:
    """Pads with 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'.

    One width, or one (before, after) pair, is for every axis. Several pairs are for `axes`, or else
    for the last axes. `value` is another name for `constant_values`.
    """
    widths = as_input(pad_width)
    widths = widths[0] if axes is None and widths.shape[:-1] == (1,) else widths
    return ops.pad(x, widths, mode, axes, constant_values if value is None else value, interior)


def _alike(parts: Sequence[Operand]) -> list[Any]:
    """In the type that NumPy would join them in, if one of them has it."""
    arrays = [_array(part) for part in parts]
    if not arrays:
        raise ValueError("there is nothing to join")
    types = {array.dtype for array in arrays}
    common = np.result_type(*types)
    return [_as(array, common) for array in arrays] if common in types else arrays


def concat(parts: Sequence[Operand], axis: int | None = 0) -> Value:
    """Joins arrays along an axis that they have."""
    return ops.concat(_alike([*map(ravel, parts)] if axis is None else parts), axis or 0)


concatenate = concat


def stack(parts: Sequence[Operand], axis: int = 0) -> Value:
    """Joins arrays of one shape along a new axis."""
    return ops.stack(_alike(parts), axis)


def _ranked(parts: Sequence[Operand], at_least: Callable[[Any], Any]) -> list[Value]:
    return [ops.reshape(part, at_least(_like(part)).shape) for part in parts]


def vstack(parts: Sequence[Operand]) -> Value:
    """Joins arrays along the first axis. A vector is a row."""
    return concat(_ranked(parts, np.atleast_2d), 0)


def hstack(parts: Sequence[Operand]) -> Value:
    """Joins arrays along the second axis, and vectors end to end."""
    ranked = _ranked(parts, np.atleast_1d)
    return concat(ranked, int(builtins.any(part.ndim > 1 for part in ranked)))


def dstack(parts: Sequence[Operand]) -> Value:
    """Joins arrays along the third axis, as planes become an image's channels."""
    return concat(_ranked(parts, np.atleast_3d), 2)


def _spread(x: Any, axis: int, count: int, each: bool) -> Value:
    """Repeats each element along an axis, or all of them."""
    before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    pair = (extent, count) if each else (count, extent)
    spread = ops.broadcast(expand_dims(x, axis + each), (*before, *pair, *after))
    return ops.reshape(spread, (*before, count * extent, *after))


def tile(x: Operand, reps: Integers) -> Value:
    """Repeats the whole array along its last axes."""
    counts, shape = as_integers(reps), _array(x).shape
    result = ops.reshape(x, (1,) * (len(counts) - len(shape)) + shape)
    for axis, count in enumerate(counts, result.ndim - len(counts)):
        result = result if count == 1 else _spread(result, axis, count, each=False)
    return result


def repeat(x: Operand, repeats: int, axis: int | None = None) -> Value:
    """Repeats each element the same number of times."""
    source = ravel(x) if axis is None else _array(x)
    return _spread(source, _axes(source, axis or 0)[0], operator.index(repeats), each=True)


def split(x: Operand, indices_or_sections: Integers, axis: int = 0) -> list[Value]:
    """Cuts an axis into this many equal parts, or at these indices."""
    cuts = as_integers(indices_or_sections)
    if not is_listed(indices_or_sections):
        return ops.split(x, axis, cuts[0])
    spans = itertools.pairwise([None, *cuts, None])
    return [ops.slice(x, [start], [end], axes=axis) for start, end in spans]


def diff(x: Operand, n: int = 1, axis: int = -1) -> Value:
    """The differences of neighbours, taken `n` times."""
    if n < 0:
        raise ValueError(f"the order of a difference cannot be {n}")
    result: Value = _array(x)
    for _ in range(builtins.min(n, result.shape[normalize_axis_index(axis, result.ndim)])):
        later, earlier = (ops.slice(result, [a], [b], axes=axis) for a, b in [(1, None), (0, -1)])
        result = later != earlier if result.dtype == bool else later - earlier
    return result


def take(table: Operand, indices: Operand, axis: int | None = None) -> Value:
    """table[indices] along an axis. A traced index that is out of range gives the nearest entry."""
    graph = graph_of([table, indices])
    if graph is None:
        return np.take(_array(table), _array(indices), axis)  # type: ignore[no-any-return]
    source = as_value(graph, table)
    source = ravel(source) if axis is None and source.ndim != 1 else source
    (along,) = _axes(source, axis or 0)
    return ops.sample(source, [_indexing.coordinates(source, indices, source.shape[along])], along)
