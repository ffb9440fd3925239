"""Adds an op to a graph, from arguments as Python users write them.

The engine takes operands of one type, and never converts. Here an operand is cast where NumPy would
cast it to the type of the other one, as for `image * mask`. Where NumPy would go to a third type,
as for `bytes / 255`, that is mostly float64 and seldom meant, so the error asks for a cast.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import mullion

from . import _native
from ._arrays import as_dtype, as_input
from ._graph import Graph, open_graph
from ._native import FieldKind
from ._types import as_integers, is_listed
from ._value import Value

_FIELDS = {op[0]: {field[0]: field[1] for field in op[2]} for op in _native.ops()}


def is_number(thing: object) -> bool:
    """Python's numbers take the type of the other operand. NumPy's have their own."""
    return isinstance(thing, int | float) and not isinstance(thing, np.generic)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "biu"  # That of bfloat16 is not "f".


def graph_of(things: Sequence[object]) -> Graph | None:
    graphs = [thing.graph for thing in things if isinstance(thing, Value)]
    if any(graph is not graphs[0] for graph in graphs):
        raise ValueError(
            f"{[thing for thing in things if isinstance(thing, Value)]} belong to different "
            "graphs; a value cannot be kept from one trace for another, so pass it as an argument"
        )
    return graphs[0] if graphs else None


def as_value(graph: Graph, thing: Any) -> Value:
    return thing if isinstance(thing, Value) else graph.constant(thing)


def as_number(given: Any) -> int | float:
    if isinstance(given, np.ndarray | np.generic) and given.ndim == 0:
        given = given.item()
    if isinstance(given, int):
        return int(given)
    if not hasattr(given, "__float__"):
        raise TypeError(f"expected a number, but got {given!r}")
    return float(given)


def _as_word(given: object) -> str:
    if not isinstance(given, str):
        raise TypeError(f"expected a name, but got {given!r}")
    return given


def _as_flag(given: Any) -> bool:
    if given not in (False, True):
        raise TypeError(f"expected True or False, but got {given!r}")
    return bool(given)


def _as_numbers(given: Any) -> Any:
    array = as_input(given)
    return (array.astype(np.uint8) if array.dtype == bool else array).tolist()


def _as_margins(given: Any, axes: int) -> Any:
    widths = as_input(given)
    if widths.size and widths.dtype.kind not in "iu":
        raise TypeError(f"expected integers, but got {given!r}")
    return (np.broadcast_to(widths, (axes, 2)) if widths.ndim < 2 else widths).tolist()


# Each takes what was given, and the number of axes that a single entry stands for.
_READERS: dict[FieldKind, Callable[[Any, int], object]] = {
    FieldKind.flag: lambda given, _: _as_flag(given),
    FieldKind.integer: lambda given, _: int(operator.index(given)),
    FieldKind.number: lambda given, _: as_number(given),
    FieldKind.word: lambda given, _: _as_word(given),
    FieldKind.dtype: lambda given, _: as_dtype(given).name,
    FieldKind.integers: lambda given, n: [*as_integers(given)] * (1 if is_listed(given) else n),
    FieldKind.numbers: lambda given, n: [
        *map(as_number, given if is_listed(given) else [given] * n)
    ],
    FieldKind.bounds: lambda given, _: [e if e is None else operator.index(e) for e in given],
    FieldKind.margins: _as_margins,
    FieldKind.modes: lambda given, _: (
        [*map(_as_word, given)] if is_listed(given) else _as_word(given)
    ),
    FieldKind.weights: lambda given, _: _as_numbers(given),
}


def _count_axes(kinds: dict[str, FieldKind], given: dict[str, Any], rank: int) -> int:
    """How many axes a single number stands for, where the op takes a list."""
    if given.get("axes") is not None:
        return len(given["axes"]) if is_listed(given["axes"]) else 1
    if "axes" not in kinds:
        return rank - 2 if "strides" in kinds else 1  # A convolution's, or a shape.
    for name, value in given.items():
        if kinds[name] is FieldKind.weights:
            return np.ndim(value)
        if is_listed(value) and (kinds[name] is not FieldKind.margins or np.ndim(value) > 1):
            return len(value)
    return rank


def _read_fields(op: str, given: dict[str, Any], rank: int) -> dict[str, Any]:
    kinds = _FIELDS[op]
    axes = _count_axes(kinds, given, rank)
    fields: dict[str, Any] = {}
    for name, value in given.items():
        try:
            if value is not None:
                fields[name] = _READERS[kinds[name]](value, axes)
        except TypeError as error:
            raise TypeError(f"{op}: `{name}`: {error}") from None
    return fields


def _describe(operand: Any) -> str:
    if isinstance(operand, Value):
        return f"{operand.name!r} ({operand.dtype})"
    return repr(operand) if is_number(operand) else f"a constant of {operand.dtype}"


def _common_type(op: str, operands: list[Any]) -> np.dtype[Any]:
    types = [operand.dtype for operand in operands if not is_number(operand)]
    numbers = [operand for operand in operands if is_number(operand)]
    if len(types) == 1 and is_float(types[0]):
        return as_dtype(types[0])
    common = np.result_type(*types, *numbers)
    if op == "div" and not is_float(common):
        common = np.dtype(np.float64)
    if types and common not in types:
        advised = "float32" if is_float(common) and common.itemsize == 8 else common
        culprit = min((o for o in operands if not is_number(o)), key=lambda o: is_float(o.dtype))
        raise TypeError(
            f"{op}: NumPy would promote {' and '.join(map(_describe, operands))} to {common}, "
            f"which neither is; cast {_describe(culprit)} to the type that you mean, as with "
            f".astype(np.{advised})"
        )
    return common


def _with_common_type(op: str, graph: Graph, pair: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The last inputs, and the fields, of an op that takes a number in place of one of them."""
    pair = [o if is_number(o) or isinstance(o, Value) else as_input(o) for o in pair]
    common = _common_type(op, pair)
    for k, operand in enumerate(pair):
        if is_number(operand) and common.kind in "iu":
            common.type(operand)  # Raises OverflowError, as NumPy does.
        elif not is_number(operand) and operand.dtype != common:
            pair[k] = operand.astype(common)
    if all(map(is_number, pair)):
        pair[0] = graph.constant(np.array(pair[0], common))
    for k, operand in enumerate(pair):
        if is_number(operand) or (
            isinstance(operand, np.ndarray) and operand.ndim == 0 and not is_number(pair[1 - k])
        ):
            fields: dict[str, Any] = {"scalar": as_number(operand)}
            return [pair[1 - k]], fields | ({"reverse": True} if k == 0 else {})
    return pair, {}


def _add(op: str, graph: Graph, inputs: list[Any], given: dict[str, Any]) -> list[Value]:
    if FieldKind.operand in _FIELDS[op].values():
        last, fields = _with_common_type(op, graph, inputs[-2:])
        values = [as_value(graph, thing) for thing in inputs[:-2] + last]
    else:
        values = [as_value(graph, thing) for thing in inputs]
        fields = _read_fields(op, given, values[0].ndim if values else 0)
    try:
        made = graph._native.apply(op, [value._native for value in values], fields)
    except ValueError as error:
        if "; cast " in str(error):
            raise TypeError(f"{error}, with .astype") from None
        raise
    return [Value(graph, value) for value in made]


@functools.cache
def _at_once() -> Callable[..., list[Value]]:
    return mullion.fuse(apply)


def apply(op: str, inputs: list[Any], fields: dict[str, Any]) -> list[Value]:
    """If no input is traced, it runs the op at once, and gives arrays."""
    graph = graph_of(inputs)
    if graph is not None or not inputs:
        return _add(op, graph or open_graph(op), inputs, fields)
    if all(map(is_number, inputs)):
        inputs = [np.asarray(inputs[0]), *inputs[1:]]
    arrays = [thing if is_number(thing) else as_input(thing) for thing in inputs]
    return _at_once()(op, arrays, _read_fields(op, fields, np.ndim(arrays[0])))
