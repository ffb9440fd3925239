"""Ops that read or write anywhere along an axis."""

import functools
import itertools
import math

import halide as hl
import numpy as np

from .elementwise import FUNCTIONS
from .stages import Expr, Op, Position, Rule, Stage, constant, with_axis


def fold_axis(op: Op, x: Stage, axis: int) -> Stage:
    """Keeps the axis, with one element. A short axis is written out, and a long one is a loop."""
    kind, extent = op.fields["kind"], x.shape[axis]

    def value(at: Position) -> Expr:
        if extent <= 16:
            terms = (x(with_axis(at, axis, k)) for k in range(extent))
            return functools.reduce(FUNCTIONS[kind if kind in ("min", "max") else "add"], terms)
        term = x(with_axis(at, axis, hl.RDom([(0, extent)]).x))
        return {"min": hl.minimum, "max": hl.maximum}.get(kind, hl.sum)(term)

    return op.program.define(with_axis(x.shape, axis, 1), x.dtype, value)


def reduce(op: Op) -> Stage:
    if op.fields["kind"].startswith("arg"):
        return argmin(op)
    (x,) = op.inputs
    axes = sorted(op.axes(0))
    count = math.prod(x.shape[axis] for axis in axes)
    for axis in axes:
        x = fold_axis(op, x, axis)

    def value(at: Position) -> Expr:
        for axis in [] if op.fields.get("keep_dims") else axes:
            at = [*at[:axis], 0, *at[axis:]]
        return x(at) * constant(x.dtype, 1 / count) if op.fields["kind"] == "mean" else x(at)

    result = op.result(value)
    result.whole = count > 16
    return result


def argmin(op: Op) -> Stage:
    (x,) = op.inputs
    (axis,) = op.axes(1)
    if op.fields["kind"] != "argmin" or x.shape[axis] > 256:
        raise NotImplementedError("an argmax, or an argmin over a long axis")

    def position(at: Position) -> Expr:
        least, where = x([*at[:axis], 0, *at[axis:]]), hl.u8(0)
        for k in range(1, x.shape[axis]):
            value = x([*at[:axis], k, *at[axis:]])
            least, where = hl.min(least, value), hl.select(value < least, hl.u8(k), where)
        return where

    return op.result(position)


def sample(op: Op) -> Stage:
    x, *coordinates = op.inputs
    count = len(coordinates)
    leading = len(op.shape) - (len(x.shape) - count)
    read = x.bordered(range(count), op.fields.get("border", "edge"), op.fields.get("value", 0))
    x.whole = not x.cheap

    def value(at: Position) -> Expr:
        places, rest = [c.spread(at[:leading]) for c in coordinates], at[leading:]
        if op.fields.get("mode") != "linear":
            return read([hl.i32(hl.round(p) if p.type().is_float() else p) for p in places] + rest)
        sides = [(hl.i32(hl.floor(p)), hl.i32(hl.floor(p)) + 1) for p in places]
        values = [hl.f32(read([*corner, *rest])) for corner in itertools.product(*sides)]
        for p in reversed(places):
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [hl.lerp(a, b, p - hl.floor(p)) for a, b in pairs]
        return values[0] if x.dtype[0] == "f" else hl.round(values[0])

    return op.result(value)


def scan(op: Op) -> Stage:
    y = op.result(op.inputs[0])
    axis = op.fields["axis"] % len(y.shape)
    loop = hl.RDom([(1, y.shape[axis] - 1)])
    i, back = (y.shape[axis] - 1 - loop.x, 1) if op.fields.get("reverse") else (loop.x, -1)
    at, decay = with_axis(y.axes, axis, i), constant(y.dtype, op.fields.get("decay", 1))
    y.assign(at, y(at) + y(with_axis(at, axis, i + back)) * decay)
    y.whole, y.carried = True, (axis, loop.x)
    return y


def scatter_add(op: Op) -> Stage:
    values, *indices = op.inputs
    y = op.result(lambda _: 0)
    shape = np.broadcast_shapes(*(x.shape for x in op.inputs))
    loop = hl.RDom([(0, n) for n in reversed(shape)])
    source = [loop[k] for k in reversed(range(len(shape)))]
    # The pipelines' indices are all inside, so a clamp does for dropping the others.
    at = [
        hl.clamp(hl.i32(index.spread(source)), 0, n - 1)
        for index, n in zip(indices, y.shape, strict=True)
    ]
    y.assign(at, y(at) + values.spread(source))
    y.whole = True
    return y


RULES: dict[str, Rule] = {
    "reduce": reduce,
    "sample": sample,
    "scan": scan,
    "scatter_add": scatter_add,
}
