"""Resizes, one axis at a time, with half-pixel positions."""

import math

import halide as hl
import numpy as np

from .elementwise import saturated
from .stages import Expr, Fields, Op, Position, Rule, Stage, total, with_axis

RADIUS = {"box": 0.5, "linear": 1, "cubic": 2, "lanczos": 3}


def weight_at(distance: np.ndarray, fields: Fields) -> np.ndarray:
    t = abs(distance)
    if fields["mode"] == "box":
        return np.where((distance > -0.5) & (distance <= 0.5), 1.0, 0.0)
    if fields["mode"] == "linear":
        return np.where(t < 1, 1 - t, 0)
    if fields["mode"] == "lanczos":
        return np.where(t < 3, np.sinc(t) * np.sinc(t / 3), 0)
    a = fields.get("cubic_a", -0.5 if fields.get("antialias") else -0.75)
    far = np.where(t < 2, (((t - 5) * t + 8) * t - 4) * a, 0)
    return np.where(t < 1, ((a + 2) * t - (a + 3)) * t * t + 1, far)


def filter_taps(fields: Fields, n: int, m: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of m outputs among n inputs: its first tap, and the weights from there on."""
    scale = max(n / m, 1) if fields.get("antialias") else 1
    reach = RADIUS[fields["mode"]] * scale
    centres = (np.arange(m)[:, None] + 0.5) * (n / m) - 0.5
    taps = np.floor(centres - reach).astype(np.int32) + 1 + np.arange(math.ceil(2 * reach))
    weights = weight_at((taps - centres) / scale, fields)
    if fields.get("antialias"):
        weights *= (taps >= 0) & (taps < n)
    return taps[:, 0].astype(np.int32), weights / weights.sum(1, keepdims=True)


def is_pillows(op: Op) -> bool:
    """Whether it has weights of 22 bits, starts with the last axis, and rounds after each."""
    return op.dtype == "u8" and bool(op.fields.get("antialias"))


def resize_along(op: Op, x: Stage, axis: int, m: int) -> Stage:
    program, n, shape = op.program, x.shape[axis], with_axis(x.shape, axis, m)

    def read(at: Position, i: Expr) -> Expr:
        widen = hl.i32 if is_pillows(op) else hl.f32
        return widen(x(with_axis(at, axis, hl.clamp(i, 0, n - 1))))

    def nearest(at: Position) -> Expr:
        i = at[axis] / (m // n) if m % n == 0 else ((2 * at[axis] + 1) * n) / (2 * m)
        return x(with_axis(at, axis, i))

    def doubled(at: Position) -> Expr:
        i = at[axis]
        return hl.lerp(read(at, (i - 1) / 2), read(at, (i + 1) / 2), 0.25 + 0.5 * hl.f32(1 - i % 2))

    if op.fields["mode"] == "nearest":
        return program.define(shape, x.dtype, nearest, x.cheap)
    x.kept = True
    if op.fields["mode"] == "linear" and m == 2 * n and not is_pillows(op):
        return program.define(shape, "f32", doubled)

    firsts, weights = filter_taps(op.fields, n, m)
    fixed = is_pillows(op)
    rounded = np.round(weights * 2**22).astype(np.int32) if fixed else weights.astype(np.float32)
    first, weight = program.table(firsts), program.table(rounded.T)
    count = weights.shape[1]

    def filtered(at: Position) -> Expr:
        i = at[axis]
        # The clamp changes nothing, but tells Halide what a tile reads.
        start = hl.clamp(first([i]), (i * n) / m - count, (i * n) / m + n // m + 1)

        def term(k: Expr) -> Expr:
            return read(at, start + k) * weight([k, i])

        value = (
            hl.sum(term(hl.RDom([(0, count)]).x)) if count > 8 else total(map(term, range(count)))
        )
        return hl.clamp((value + 2**21) >> 22, 0, 255) if fixed else value

    return program.define(shape, "u8" if fixed else "f32", filtered)


def resize(op: Op) -> Stage:
    (x,) = op.inputs
    sizes = op.fields["sizes"]
    for axis, size in sorted(zip(op.axes(len(sizes)), sizes, strict=True), reverse=is_pillows(op)):
        x = resize_along(op, x, axis, size)
    return x if x.dtype == op.dtype else saturated(op, x)


RULES: dict[str, Rule] = {"resize": resize}
