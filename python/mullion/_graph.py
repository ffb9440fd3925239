"""Graphs, and their files."""

import contextvars
import operator
import os
from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._arrays import as_dtype, as_input
from ._types import Box, Integers, Path, Shape, as_integers, as_spans
from ._value import Value

_open_graphs = contextvars.ContextVar[tuple["Graph", ...]]("graphs", default=())


class Graph:
    """Inputs, ops and outputs. Each op is checked as it is added.

    An op goes into the graph of its operands. One that has none, such as `iota`, goes into the
    graph of the innermost `with` block.
    """

    def __init__(self) -> None:
        self._native = _native.Graph()
        self._constants = 0
        # The engine refers to these weakly, so that the collector can see cycles through them.
        self._kernels: list[object] = []

    def input(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Integers,
        *,
        valid: Box | None = None,
        donate: bool = False,
        quant: tuple[float, int] | None = None,
    ) -> Value:
        """Adds the next input.

        What lies outside the box `valid` is garbage. A run may overwrite an input that is donated.
        `quant` is the scale and the zero point of a quantised one.
        """
        extents = as_integers(shape)
        spans = None if valid is None else as_spans(valid, extents)
        if quant is not None:
            scale, zero_point = quant
            quant = (float(scale), operator.index(zero_point))
        made = self._native.input(name, as_dtype(dtype), extents, spans, bool(donate), quant)
        return Value(self, made)

    def constant(self, values: ArrayLike, name: str | None = None) -> Value:
        """Keeps a copy of an array. One that is an op's operand needs no such call."""
        array = as_input(values)
        if name is not None:
            return Value(self, self._native.constant(name, array))
        while True:
            self._constants += 1
            try:
                return self.constant(array, f"constant{self._constants}")
            except ValueError as error:
                if "is defined twice" not in str(error):
                    raise

    def output(self, name: str | Value, value: Value | None = None) -> Value:
        """Adds the next output: `output("y", value)`, or `output(value)` under its own name."""
        label, value = (None, name) if isinstance(name, Value) and value is None else (name, value)
        if isinstance(label, Value) or not isinstance(value, Value):
            raise TypeError("output takes a name and a Value, or a Value alone")
        return Value(self, self._native.output(value._native, label))

    @property
    def inputs(self) -> list[Value]:
        return [Value(self, value) for value in self._native.inputs()]

    @property
    def outputs(self) -> list[Value]:
        return [Value(self, value) for value in self._native.outputs()]

    @property
    def values(self) -> list[Value]:
        return [Value(self, value) for value in self._native.values()]

    def __getitem__(self, name: str) -> Value:
        try:
            return Value(self, self._native.value(name))
        except ValueError as error:
            raise KeyError(str(error)) from None

    def __contains__(self, name: str) -> bool:
        return any(value.name == name for value in self._native.values())

    def save(self, path: Path) -> None:
        """Writes the graph file, which C++ and the `mullion` command load."""
        self._native.save(checked_path(path))

    def to_json(self) -> str:
        return self._native.to_json()

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_graph, (self.to_json(),)

    def __enter__(self) -> Self:
        _open_graphs.set((*_open_graphs.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _open_graphs.set(_open_graphs.get()[:-1])

    def __repr__(self) -> str:
        return f"<mullion.Graph from {self.inputs} to {self.outputs}>"


def open_graph(op: str) -> Graph:
    if not _open_graphs.get():
        raise RuntimeError(f"{op} needs a graph: call it in a fused function, or in `with graph:`")
    return _open_graphs.get()[-1]


def checked_path(path: Path) -> Path:
    if "\0" in os.fsdecode(path):
        raise ValueError("a path cannot hold a null character")
    return path


def existing(path: Path) -> Path:
    os.stat(os.fspath(path))  # For the exception that Python's own functions raise.
    return path


def _adopt(native: _native.Graph) -> Graph:
    graph = Graph()
    graph._native = native
    return graph


def _shapes(shapes: Mapping[str, Integers] | None) -> dict[str, Shape]:
    return {name: as_integers(shape) for name, shape in (shapes or {}).items()}


def load_graph(path: Path, *, shapes: Mapping[str, Integers] | None = None) -> Graph:
    """Reads a graph file. `shapes` is for inputs that have `null` for an extent."""
    return _adopt(_native.load_graph(existing(path), _shapes(shapes)))


def parse_graph(json: str, *, shapes: Mapping[str, Integers] | None = None) -> Graph:
    """Reads the text of a graph file."""
    return _adopt(_native.parse_graph(json, _shapes(shapes)))


def load_onnx(
    path: Path,
    *,
    shapes: Mapping[str, Integers] | None = None,
    values: Mapping[str, ArrayLike] | None = None,
) -> Graph:
    """Imports an ONNX model.

    `shapes` gives the symbolic extents of its inputs. `values` gives arrays instead; an input that
    decides a shape then becomes a constant.
    """
    arrays = {name: as_input(array) for name, array in (values or {}).items()}
    return _adopt(_native.load_onnx(existing(path), _shapes(shapes), arrays))
