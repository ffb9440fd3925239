"""Other libraries' arrays as NumPy's, over the same memory."""

import array
import re
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._types import Array, Integers, Shape, as_integers

_PROTOCOLS = ("__array__", "__dlpack__", "__array_struct__", "__array_interface__")
_KINDS = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}


def as_dtype(dtype: Any) -> np.dtype[Any]:
    """Takes NumPy's types, and the graph file's names, whose numbers count bits."""
    if dtype is None:
        raise TypeError("a type is needed, but got None")
    if isinstance(dtype, str):
        if dtype in ("i8", "u8"):
            raise TypeError(
                f"{dtype!r} has 8 bits in a graph file, but 8 bytes in NumPy; "
                f"write '{_KINDS[dtype[0]]}8' or '{_KINDS[dtype[0]]}64'"
            )
        if short := re.fullmatch("(i|u|f|bf)(16|32|64)", dtype):
            dtype = _KINDS[short[1]] + short[2]
        if dtype == "bfloat16":
            import ml_dtypes  # noqa: F401  # It adds the type to NumPy.
    found: np.dtype[Any] = np.dtype(dtype)
    _native.type_name(found)  # Refuses what the engine lacks.
    return found if found.isnative else found.newbyteorder("=")


@dataclass(frozen=True, init=False)
class Spec:
    """Stands for an array where only its shape and type matter, as in `Fused.plan`."""

    shape: Shape
    dtype: np.dtype[Any]

    def __init__(self, shape: Integers, dtype: DTypeLike) -> None:
        object.__setattr__(self, "shape", as_integers(shape))
        object.__setattr__(self, "dtype", as_dtype(dtype))


def is_array(thing: Any) -> bool:
    """Whether it holds elements. Python's numbers and strings do not; NumPy's scalars do."""
    if isinstance(thing, np.ndarray | np.number | np.bool_):
        return True
    if thing is None or isinstance(thing, int | float | str | type | np.dtype):
        return False
    if any(hasattr(type(thing), name) for name in _PROTOCOLS):
        return True
    if hasattr(thing, "__array_interface__") or (
        hasattr(thing, "shape") and hasattr(thing, "dtype")
    ):
        return True
    try:
        memoryview(thing).release()
    except TypeError:
        return False
    return True


def is_dask(thing: object) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(thing, dask.Array)


def _pillow_block(image: Any) -> Array | None:
    """The pixels of an image that lies in one block of Pillow's own memory. RGB takes 4 bytes."""
    if image.readonly:  # Its rows are in memory that is not Pillow's.
        return None
    try:
        pixels = _native.from_arrow_bytes(image.__arrow_c_array__()[1])
        return pixels.reshape(image.height, image.width, 1 if image.mode == "L" else 4)
    except ValueError:  # It lies in several blocks, or its rows are padded.
        return None


def _pillow_pixels(image: Any) -> Array | None:
    """NumPy would pack the pixels, and copy them twice. Pillow also lends them, through Arrow."""
    if image.mode not in ("L", "RGB", "RGBA") or not hasattr(image, "__arrow_c_array__"):
        return None
    image.load()
    width, height = image.size
    if width * height == 0:
        return None
    pixels = _pillow_block(image)
    if pixels is None:  # Then one copy, by Pillow, into an image that lies over an array.
        mode = "L" if image.mode == "L" else "RGBA"
        pixels = np.empty((height, width, len(mode)), np.uint8)
        target = sys.modules["PIL.Image"].frombuffer(mode, image.size, pixels, "raw", mode, 0, 1)
        target.im.paste(image.im, (0, 0, width, height))
    return pixels[..., 0] if image.mode == "L" else pixels[..., : len(image.mode)]


def _view(thing: Any) -> Array | None:
    """The thing's own memory, if it has a way to lend it."""
    if isinstance(thing, np.ndarray):
        masked = sys.modules.get("numpy.ma")
        if masked is not None and isinstance(thing, masked.MaskedArray):
            raise TypeError("the mask of a masked array would be lost; pass its filled() or data")
        return np.asarray(thing)
    pillow = sys.modules.get("PIL.Image")
    if pillow is not None and isinstance(thing, pillow.Image):
        return _pillow_pixels(thing)
    if hasattr(thing, "__dlpack__"):
        if "bfloat16" in str(getattr(thing, "dtype", "")):
            return _native.from_dlpack_bfloat16(thing.__dlpack__())
        return np.from_dlpack(thing)
    if isinstance(thing, np.generic):
        return None
    try:
        return np.asarray(memoryview(thing))
    except TypeError:
        return np.asarray(thing) if hasattr(thing, "__array_interface__") else None


def as_input(thing: Any) -> Array:
    """It is a copy only if it has no memory to lend, is misaligned, or has its bytes swapped."""
    if type(thing) is np.ndarray and _native.signature((thing,)):
        return thing
    if isinstance(thing, Spec):
        raise TypeError("a Spec has no elements to run on")
    found = _view(thing)
    if found is None:
        found = np.asarray(thing)
    if _native.signature((found,)) is None:
        found = found.astype(as_dtype(found.dtype), order="C")
    return found


def as_output(thing: Any) -> Array:
    found = _view(thing)
    if found is None:
        raise TypeError(
            f"`out` needs arrays in memory, but has a {type(thing).__name__}; "
            "to write into anything that can be sliced, use `stream`"
        )
    if not found.flags.writeable:
        raise ValueError("`out` is read-only")
    if _native.signature((found,)) is None:
        as_dtype(found.dtype)
        raise ValueError("`out` is not aligned to its elements, or has its bytes swapped")
    return found


def is_in_memory(thing: object) -> bool:
    """As against an array that reads or computes its elements when it is sliced."""
    if isinstance(thing, np.generic | bytes | bytearray | memoryview | array.array):
        return True
    return hasattr(thing, "__dlpack__") or not hasattr(thing, "shape")


def spec_of(thing: Any) -> Spec:
    """It reads no elements of an array that is not in memory."""
    described = as_input(thing) if is_in_memory(thing) else thing
    return Spec(tuple(described.shape), described.dtype)


def expect_like(found: Any, wanted: Any, what: str) -> None:
    """Refuses an array that differs from `wanted` in type or shape."""
    if as_dtype(found.dtype) != wanted.dtype:
        raise TypeError(f"{what} must be {wanted.dtype}, but is {found.dtype}")
    if tuple(found.shape) != wanted.shape:
        raise ValueError(f"{what} must have the shape {wanted.shape}, but has {tuple(found.shape)}")
