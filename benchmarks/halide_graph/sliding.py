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


def pool_along(op: Op, x: Stage, axis: int, k: int) -> Stage:
    """Folds `axis`, which is entry `k` of the op's lists."""
    kind, size = op.fields["kind"], op.fields["size"][k]
    fold = FUNCTIONS[kind if kind in ("min", "max") else "add"]
    fields: Fields = {key: op.fields[key] for key in ("border", "value") if key in op.fields}
    fields |= {key: [op.fields[key][k]] for key in ("anchor", "strides") if key in op.fields}
    shape = with_axis(x.shape, axis, op.shape[axis])

    def folded(terms: Callable[[Position], list[Expr]]) -> Stage:
        return op.program.define(shape, x.dtype, lambda at: functools.reduce(fold, terms(at)))

    if size <= 8 or fields.keys() & {"anchor", "strides"}:
        return folded(window(x, [axis], [size], fields))
    # Windows that double. An extreme takes two of the widest, and a sum one for each bit.
    read = x.bordered([axis], fields["border"], fields.get("value", 0))
    x.kept = True
    widths = [op.result(lambda at: read(with_axis(at, axis, at[axis] - size // 2)))]
    for bit in range(size.bit_length() - 1):
        pair = {"border": "undefined", "dilations": [1 << bit], "anchor": [0]}
        widths.append(folded(window(widths[-1], [axis], [2], pair)))
    if kind in ("min", "max"):
        parts = [(widths[-1], 0), (widths[-1], size - (1 << len(widths) - 1))]
    else:
        parts = [(w, size % (1 << bit)) for bit, w in enumerate(widths) if size >> bit & 1]
    widths[-1].kept = True
    return folded(lambda at: [w(with_axis(at, axis, at[axis] + start)) for w, start in parts])


def pool(op: Op) -> Stage:
    if "dilations" in op.fields:
        raise NotImplementedError("a pool with dilations")
    if op.fields["kind"] == "median":
        return median_of_nine(op)
    (x,) = op.inputs
    sizes = op.fields["size"]
    for k, axis in enumerate(op.axes(len(sizes))):
        x = pool_along(op, x, axis, k)
    if op.fields["kind"] != "mean":
        return x
    return op.result(lambda at: x(at) * constant(x.dtype, 1 / math.prod(sizes)))


RULES: dict[str, Rule] = {"stencil": stencil, "pool": pool}
