"""The types that signatures share, and the plain values among them."""

import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex, TypeAlias, Union

from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from ._value import Value

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[slice, ...]
Padding: TypeAlias = tuple[tuple[int, int], ...]
Path: TypeAlias = str | os.PathLike[str]
Number: TypeAlias = SupportsFloat
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Modes: TypeAlias = str | Sequence[str]
Operand: TypeAlias = Union["Value", ArrayLike]  # noqa: UP007


def is_listed(given: Any) -> bool:
    """Whether it is several things, such as a tuple or an array, and not one."""
    return isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) > 0


def as_integers(given: Any) -> Shape:
    return tuple(map(operator.index, given if is_listed(given) else [given]))


def as_spans(box: Any, shape: Shape) -> list[tuple[int, int]]:
    """The (start, stop) on each axis of a box that is written as an index: `np.s_[10:20, :-1]`."""
    slices = box if isinstance(box, tuple) else (box,)
    if not all(isinstance(part, slice) and part.step in (None, 1) for part in slices):
        raise TypeError(f"a box is a tuple of slices without steps, not {box!r}")
    if len(slices) > len(shape):
        raise IndexError(f"the box {box!r} has more axes than the shape {shape}")
    slices += (slice(None),) * (len(shape) - len(slices))
    ends = [part.indices(extent) for part, extent in zip(slices, shape, strict=True)]
    return [(start, max(start, stop)) for start, stop, _ in ends]


def shape_of(box: Box) -> Shape:
    return tuple(span.stop - span.start for span in box)
