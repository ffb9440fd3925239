"""A tensor of a graph, with the operators and methods of a NumPy array."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

import mullion

from . import _native
from ._types import Operand, Shape

if TYPE_CHECKING:
    from ._graph import Graph


def _operator(name: str, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        function: Callable[[Operand, Operand], Value] = getattr(mullion, name)
        return function(other, self) if swapped else function(self, other)

    return method


def _method(name: str) -> Callable[..., Value]:
    def method(self: Value, *args: Any, **kwargs: Any) -> Value:
        result: Value = getattr(mullion, name)(self, *args, **kwargs)
        return result

    method.__name__ = name
    method.__doc__ = f"See `mullion.{name}`."
    return method


class Value:
    """Stands for an array while a graph is built. It has a shape and a type, but no elements."""

    __slots__ = ("_native", "dtype", "graph", "shape")

    def __init__(self, graph: Graph, native: _native.Value) -> None:
        self._native = native
        self.graph = graph
        self.dtype: np.dtype[Any] = native.dtype
        self.shape: Shape = native.shape

    @property
    def name(self) -> str:
        return self._native.name

    def named(self, name: str) -> Value:
        """Gives it a name, unique in its graph, for plans, messages and files."""
        self.graph._native.rename(self._native, name)
        return self

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Value:  # noqa: N802
        return self.transpose()

    def astype(self, dtype: DTypeLike, *, saturate: bool = False, copy: bool = True) -> Value:
        """Casts it. With `saturate`, a cast to integers rounds to the nearest, and clamps."""
        return mullion.cast(self, dtype, saturate)

    def reshape(self, *shape: Any) -> Value:
        return mullion.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Value:
        return mullion.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def copy(self) -> Value:
        return self

    def round(self, decimals: int = 0) -> Value:
        return mullion.around(self, decimals)

    def __getitem__(self, key: Any) -> Value:
        return mullion._indexing.index(self, key)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self!r} has no axes, and so no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[k] for k in range(len(self)))

    def __repr__(self) -> str:
        return f"<mullion.Value {self.name!r} {self.dtype}{list(self.shape)}>"

    all, any, clip, cumsum = _method("all"), _method("any"), _method("clip"), _method("cumsum")
    argmax, argmin = _method("argmax"), _method("argmin")
    max, min, sum = _method("max"), _method("min"), _method("sum")
    mean, std, var = _method("mean"), _method("std"), _method("var")
    flatten, ravel, repeat = _method("ravel"), _method("ravel"), _method("repeat")
    squeeze, swapaxes, take = _method("squeeze"), _method("swapaxes"), _method("take")

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __floordiv__, __rfloordiv__ = _operator("floor_div"), _operator("floor_div", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("and_"), _operator("and_", True)
    __or__, __ror__ = _operator("or_"), _operator("or_", True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", True)
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", True)
    __rshift__, __rrshift__ = _operator("shr"), _operator("shr", True)
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __neg__, __abs__, __invert__ = _method("neg"), _method("abs"), _method("not_")

    def __pos__(self) -> Value:
        return self

    def __eq__(self, other: Any) -> Value:  # type: ignore[override]
        return NotImplemented if other is None else mullion.eq(self, other)

    def __ne__(self, other: Any) -> Value:  # type: ignore[override]
        return NotImplemented if other is None else mullion.ne(self, other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise TypeError(
                f"numpy.{ufunc.__name__} of a traced value takes only its operands, and cannot "
                "write into an array; for `array += value`, write `array = array + value`"
            )
        return _counterpart(ufunc.__name__)(*inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ in ("shape", "ndim", "size") and len(args) == 1:
            return getattr(self, function.__name__)
        if function.__module__ != "numpy":
            return NotImplemented
        return _counterpart(function.__name__)(*args, **kwargs)

    def _refuse(self, use: str, advice: str) -> NoReturn:
        raise TypeError(
            f"cannot {use} {self!r}: a function is traced once, for all arrays of that shape and "
            f"type, so its elements are not known yet. {advice}"
        )

    def __bool__(self) -> NoReturn:
        self._refuse("branch on", "Choose with ml.where, and combine conditions with &, | and ~.")

    def _as_number(self) -> NoReturn:
        self._refuse("make a number of", "Pass a Python number for what must be known in advance.")

    __int__ = __float__ = __index__ = item = _as_number

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        self._refuse(
            "make a NumPy array of",
            "To call another library, wrap it in ml.kernel. For table[value], use ml.take.",
        )

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TypeError(f"{self!r} cannot be changed; make a new value with ml.where or ml.concat")

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} cannot be pickled or copied apart from its graph")


# NumPy's functions whose names an op has taken for something else.
_RENAMED = {"round": "around", "select": "", "resize": "", "histogram": ""}


def _counterpart(name: str) -> Callable[..., Any]:
    own = _RENAMED.get(name, name)
    if own not in mullion._numpy.__all__ + mullion.ops.__all__:
        raise TypeError(f"Mullion cannot trace {name}; write it with other ops, or use ml.kernel")
    function: Callable[..., Any] = getattr(mullion, own)
    return function
