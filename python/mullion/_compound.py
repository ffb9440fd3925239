"""Functions that the engine builds from several ops, as it does for C++."""

import operator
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
    graph = graph_of([x, matrix])
    if graph is None:
        result: Value = fuse(warp)(
            as_input(x), matrix, sizes, axis=axis, mode=mode, border=border, value=value
        )
        return result
    given = (
        matrix._native if isinstance(matrix, Value) else np.asarray(matrix, float).ravel().tolist()
    )
    return Value(
        graph, graph._native.warp(as_value(graph, x)._native, given, as_integers(sizes), options)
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
    graph = graph_of([x, box])
    if graph is None:
        result: Value = fuse(crop_and_resize)(
            as_input(x), box, sizes, axis=axis, mode=mode, border=border, value=value
        )
        return result
    corners = box if isinstance(box, Value) else graph.constant(np.asarray(box, np.float32))
    source = as_value(graph, x)._native
    return Value(
        graph, graph._native.crop_and_resize(source, corners._native, as_integers(sizes), options)
    )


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
