"""A pipeline as a list of stages: Halide's functions, with what a schedule must know of each.

Axes are in the graph's order, outermost first. They are reversed only where Halide is called.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import halide as hl
import numpy as np

Expr = Any  # Halide's Expr, Var or RVar, or a number.
Position = list[Expr]
Reader = Callable[[Position], Expr]
Fields = dict[str, Any]
T = TypeVar("T")


def halide_type(dtype: str) -> hl.Type:
    if dtype == "bool":
        return hl.Bool()
    return {"i": hl.Int, "u": hl.UInt, "f": hl.Float}[dtype[0]](int(dtype[1:]))


def constant(dtype: str, value: float) -> Expr:
    if dtype == "f64":
        return hl.f64(float(value))
    return hl.cast(halide_type(dtype), hl.i32(value) if isinstance(value, int) else hl.f32(value))


def with_axis(items: Sequence[T], axis: int, item: T) -> list[T]:
    return [*items[:axis], item, *items[axis + 1 :]]


def total(terms: Iterable[Expr]) -> Expr:
    return functools.reduce(operator.add, terms)


def within(index: Expr, extent: int, mode: str) -> Expr:
    """Where a border reads. `likely` lets Halide split off a loop for the interior."""
    if mode == "undefined":
        return index
    inner = hl.clamp(hl.likely(hl.i32(index)), 0, extent - 1)
    if mode in ("edge", "constant"):
        return inner
    if mode == "wrap":
        return hl.select((index < 0) | (index >= extent), index % extent, hl.likely(inner))
    twice_last = 2 * extent - {"reflect": 2, "symmetric": 1}[mode]
    before = -index if mode == "reflect" else -1 - index
    mirrored = hl.select(index < 0, before, index >= extent, twice_last - index, hl.likely(index))
    return hl.clamp(hl.likely(mirrored), 0, extent - 1)


@dataclass
class Stage:
    func: hl.Func
    axes: list[hl.Var]
    shape: list[int]
    dtype: str
    cheap: bool = False  # It only moves or converts, so it is never worth storing.
    kept: bool = False  # A window reads it, so a schedule stores it.
    whole: bool = False  # It has updates, or is read anywhere, so it is stored whole.
    carried: tuple[int, hl.RVar] | None = None  # The axis of a scan, and its loop.

    def __call__(self, at: Position) -> Expr:
        # The cast only makes an Expr of it. Halide may take a bare reference for a tuple.
        return hl.cast(halide_type(self.dtype), self.func[tuple(reversed(at))])

    def assign(self, at: Position, value: Expr) -> None:
        self.func[tuple(reversed(at))] = value

    def spread(self, at: Position) -> Expr:
        """Reads it as NumPy broadcasts."""
        last = at[len(at) - len(self.shape) :]
        return self([0 if n == 1 else i for n, i in zip(self.shape, last, strict=True)])

    def bordered(self, axes: Sequence[int], border: str | list[str], fill: float) -> Reader:
        names = [border] * len(axes) if isinstance(border, str) else border
        modes = dict(zip(axes, names, strict=True))

        def read(at: Position) -> Expr:
            inner = self(
                [within(i, self.shape[a], modes.get(a, "undefined")) for a, i in enumerate(at)]
            )
            inside = [
                (at[a] >= 0) & (at[a] < self.shape[a]) for a in axes if modes[a] == "constant"
            ]
            if not inside:
                return inner
            outside = constant(self.dtype, fill)
            return hl.select(functools.reduce(operator.and_, inside), hl.likely(inner), outside)

        return read


@dataclass
class Program:
    inline_pads: bool
    stages: list[Stage] = field(default_factory=list)
    inputs: list[hl.ImageParam] = field(default_factory=list)
    tables: list[np.ndarray] = field(default_factory=list)  # Halide keeps no copy of them.

    def define(self, shape: list[int], dtype: str, value: Reader, cheap: bool = False) -> Stage:
        axes = [hl.Var(f"d{axis}") for axis in reversed(range(len(shape)))]
        stage = Stage(hl.Func(), axes, shape, dtype, cheap)
        stage.assign(axes, hl.cast(halide_type(dtype), value(axes)))
        self.stages.append(stage)
        return stage

    def table(self, values: np.ndarray) -> Reader:
        """Reads numbers that are compiled in."""
        values = np.ascontiguousarray(values)
        self.tables.append(values)
        reverses_axes = hasattr(hl, "AutoschedulerParams")  # Both came with Halide 15.
        buffer = hl.Buffer(values if reverses_axes else values.T)
        return lambda at: buffer[[hl.i32(i) for i in reversed(at or [0])]]


@dataclass
class Op:
    """An op of the file, and the one of its outputs that is being translated."""

    program: Program
    fields: Fields
    inputs: list[Stage]
    part: int
    shape: list[int]
    dtype: str

    def axes(self, count: int) -> list[int]:
        rank = len(self.inputs[0].shape)
        return [axis % rank for axis in self.fields.get("axes", range(-count, 0))]

    def result(self, value: Reader, cheap: bool = False) -> Stage:
        return self.program.define(self.shape, self.dtype, value, cheap)

    def moved(self, x: Stage, source: Callable[[Position], Position]) -> Stage:
        return self.result(lambda at: x(source(at)), x.cheap)


Rule = Callable[[Op], Stage]
