"""Functions that the engine builds from several ops, as it does for C++."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._apply import as_value, graph_of
from ._arrays import as_input
from ._fuse import fuse
from ._graph import existing
from ._types import Integers, Modes, Number, Operand, Path, as_integers
from ._value import Value


def _options(axis: int, mode: str, border: Modes, value: Number | None) -> tuple[Any, ...]:
    if mode not in ("nearest", "linear"):
        raise ValueError(f"`mode` is 'nearest' or 'linear', not {mode!r}")
    modes = [border] if isinstance(border, str) else list(border)
    return operator.index(axis), mode == "linear", modes, value


def _coefficients(matrix: Any) -> list[float]:
    array = np.asarray(matrix, float)
    if array.shape not in ((2, 3), (3, 3), (6,), (9,)):
        raise ValueError(
            f"warp: the matrix must be 2 x 3 or 3 x 3, but has the shape {array.shape}"
        )
    return [*map(float, array.flat)]


def _add_or_run(x: Operand, other: Operand, add: Callable[[Value], _native.Value]) -> Value:
    """Adds the ops to the graph of an operand. If neither is traced, it runs them at once."""

    def traced(x: Value) -> Value:
        return Value(x.graph, add(x))

    graph = graph_of([x, other])
    result: Value = fuse(traced)(as_input(x)) if graph is None else traced(as_value(graph, x))
    return result


def warp(
    x: Operand,
    matrix: Operand,
    sizes: Integers,
    *,
    axis: int = 0,
    mode: str = "linear",
    border: Modes = "constant",
    value: Number | None = None,
) -> Value:
    """An affine or perspective warp, to `sizes` rows and columns on `axis` and the next.

    The matrix, of 2 x 3 or 3 x 3, takes the result's (column, row, 1) to the column and the row of
    `x`, as OpenCV's does with WARP_INVERSE_MAP.
    """
    options = _options(axis, mode, border, value)
    given = matrix._native if isinstance(matrix, Value) else _coefficients(matrix)
    return _add_or_run(
        x, matrix, lambda x: x.graph._native.warp(x._native, given, as_integers(sizes), options)
    )


def crop_and_resize(
    x: Operand,
    box: Operand,
    sizes: Integers,
    *,
    axis: int = 0,
    mode: str = "linear",
    border: Modes = "edge",
    value: Number | None = None,
) -> Value:
    """Stretches a box of an image to `sizes`.

    `box` is four floats: top, left, bottom and right, in pixels. One of shape (n, 4) gives n crops.
    """
    options = _options(axis, mode, border, value)

    def add(x: Value) -> _native.Value:
        corners = as_value(x.graph, box if isinstance(box, Value) else np.asarray(box, np.float32))
        extents = as_integers(sizes)
        return x.graph._native.crop_and_resize(x._native, corners._native, extents, options)

    return _add_or_run(x, box, add)


def apply_onnx(path: Path, *inputs: Operand) -> Any:
    """Adds an ONNX model to the graph of its inputs, so that it is planned with the ops around it.

    It gives a value, or a tuple if the model has several outputs.
    """
    graph = graph_of(inputs)
    if graph is None:
        raise TypeError("apply_onnx needs a traced value; call it in ml.fuse, or use load_onnx")
    operands = [as_value(graph, operand)._native for operand in inputs]
    outputs = [Value(graph, y) for y in _native.apply_onnx(graph._native, existing(path), operands)]
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
