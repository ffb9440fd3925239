"""Stencils and pools."""

import functools
import math
from collections.abc import Callable, Sequence

import halide as hl
import numpy as np

from .elementwise import FUNCTIONS
from .stages import Expr, Fields, Op, Position, Rule, Stage, constant, total, with_axis


def window(
    x: Stage, axes: list[int], sizes: Sequence[int], fields: Fields
) -> Callable[[Position], list[Expr]]:
    """Reads the elements of the window at a position, in row-major order."""
    ones = [1] * len(sizes)
    anchor = fields.get("anchor", [size // 2 for size in sizes])
    strides, dilations = fields.get("strides", ones), fields.get("dilations", ones)
    read = x.bordered(axes, fields["border"], fields.get("value", 0))
    x.kept = True

    def tap(at: Position, place: tuple[int, ...]) -> Expr:
        for k, axis in enumerate(axes):
            at = with_axis(at, axis, at[axis] * strides[k] + (place[k] - anchor[k]) * dilations[k])
        return read(at)

    return lambda at: [tap(at, place) for place in np.ndindex(*sizes)]


def stencil(op: Op) -> Stage:
    weights = np.array(op.fields["weights"])
    taps = window(op.inputs[0], op.axes(weights.ndim), weights.shape, op.fields)

    def value(at: Position) -> Expr:
        alike: dict[float, list[Expr]] = {}
        for weight, tap in zip(weights.ravel().tolist(), taps(at), strict=True):
            alike.setdefault(weight, []).append(tap)
        return total(total(group) * constant(op.dtype, w) for w, group in alike.items() if w)

    return op.result(value, cheap=bool(np.count_nonzero(weights) == 1))


def median_of_nine(op: Op) -> Stage:
    if op.fields["size"] != [3, 3]:
        raise NotImplementedError("a median of another window than 3 x 3")
    taps = window(op.inputs[0], op.axes(2), [3, 3], op.fields)

    def middle(a: Expr, b: Expr, c: Expr) -> Expr:
        return hl.max(hl.min(a, b), hl.min(hl.max(a, b), c))

    def value(at: Position) -> Expr:
        columns = [taps(at)[k::3] for k in range(3)]
        return middle(
            hl.max(*(hl.min(*column) for column in columns)),
            middle(*(middle(*column) for column in columns)),
            hl.min(*(hl.max(*column) for column in columns)),
        )

    return op.result(value)


def pool_along(op: Op, x: Stage, axis: int, size: int) -> Stage:
    kind = op.fields["kind"]
    fold = FUNCTIONS[kind if kind in ("min", "max") else "add"]

    def folded(x: Stage, size: int, fields: Fields) -> Stage:
        border = {key: op.fields[key] for key in ("border", "value") if key in op.fields}
        taps = window(x, [axis], [size], border | fields)
        return op.result(lambda at: functools.reduce(fold, taps(at)))

    if size <= 8 or kind not in ("min", "max") or op.fields["border"] != "undefined":
        return folded(x, size, {})
    # Windows that double.
    steps = [1 << k for k in range(size.bit_length() - 1)]
    wider = op.moved(x, lambda at: with_axis(at, axis, at[axis] - size // 2))
    for step in [*steps, size - 1 - sum(steps)]:
        wider = folded(wider, 2, {"dilations": [step], "anchor": [0]})
    return wider


def pool(op: Op) -> Stage:
    if op.fields.keys() & {"anchor", "strides", "dilations"}:
        raise NotImplementedError("a pool with an anchor, strides or dilations")
    if op.fields["kind"] == "median":
        return median_of_nine(op)
    (x,) = op.inputs
    sizes = op.fields["size"]
    for axis, size in zip(op.axes(len(sizes)), sizes, strict=True):
        x = pool_along(op, x, axis, size)
    if op.fields["kind"] != "mean":
        return x
    return op.result(lambda at: x(at) * constant(x.dtype, 1 / math.prod(sizes)))


RULES: dict[str, Rule] = {"stencil": stencil, "pool": pool}
