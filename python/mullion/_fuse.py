"""A fused function: traced once for each kind of call, and from then on run by a plan.

A call is taken apart into its arrays and its form, which is everything else. For
`blur(image, sigma=2)` those are `(image,)` and "an array, and sigma is the integer 2". The form and
the arrays' types, shapes and layouts are the key of a cache of plans. Most calls have nothing but
NumPy arrays, numbers and strings. The extension makes their key in one pass, without a form.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
import os
import sys
import threading
import types
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from . import _native, _trees
from ._apply import as_value, graph_of
from ._arrays import as_input, as_output, is_array, is_dask, is_in_memory, spec_of
from ._graph import Graph
from ._plan import Plan, plan_options
from ._schedule import Schedule
from ._stream import StreamReport, describe_file
from ._trees import LEAF, Form
from ._types import Box, Path
from ._value import Value


class Traced(NamedTuple):
    plan: Plan
    results: Form


def _leaves(tree: Any) -> tuple[Form, list[Any]]:
    leaves: list[Any] = []
    return _trees.flatten(tree, is_array, leaves), leaves


def _is_path(thing: object) -> bool:
    return isinstance(thing, os.PathLike)


def _unused(names: Iterable[str], taken: set[str]) -> list[str]:
    unique = []
    for name in names:
        while not name or name in taken:
            name += "_"
        taken.add(name)
        unique.append(name)
    return unique


def _input_names(function: Callable[..., Any], form: Form) -> list[str]:
    """They are those of the parameters, so that a saved graph reads like the function."""
    _, _, (_, _, *positional), keywords = form
    names, stem = [], "x"
    with contextlib.suppress(TypeError, ValueError):  # It may have no signature.
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind < parameter.VAR_POSITIONAL:
                names.append(parameter.name)
            elif parameter.kind == parameter.VAR_POSITIONAL:
                stem = parameter.name
    names += [f"{stem}{k}" for k in range(len(positional))]
    parts = [*zip(positional, names, strict=False), (keywords, "")]
    return _unused((leaf for part, name in parts for leaf in _trees.leaf_names(part, name)), set())


def _trace(function: Callable[..., Any], form: Form, arrays: Sequence[Any]) -> tuple[Graph, Form]:
    with Graph() as graph:
        names = _input_names(function, form)
        inputs = [graph.input(n, a.dtype, a.shape) for n, a in zip(names, arrays, strict=True)]
        args, kwargs = _trees.rebuild(form, iter(inputs))
        result = function(*args, **kwargs)
    results, values = _leaves(result)
    if not values:
        raise TypeError(f"a fused function must return arrays, but this one returns {result!r}")
    if graph_of(values) not in (graph, None):
        raise ValueError("a fused function returns a value that it kept from another trace")
    outputs = [as_value(graph, value) for value in values]
    owners = {value.name for value in graph.values}
    listed: set[str] = set()
    for output, name in zip(outputs, _trees.leaf_names(results, "y"), strict=True):
        is_own = output.name == name and name not in listed
        listed.add(graph.output(name if is_own else _unused([name], owners)[0], output).name)
    return graph, results


class Fused:
    """What `fuse` makes of a function."""

    def __init__(
        self, function: Callable[..., Any], options: dict[str, Any], cache_size: int
    ) -> None:
        if not callable(function):
            raise TypeError(f"fuse takes a function, but got {function!r}")
        if operator.index(cache_size) < 1:
            raise ValueError(f"the cache must hold at least one plan, not {cache_size}")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._options = options
        self._cache_size = cache_size
        self._cache: OrderedDict[Hashable, Traced] = OrderedDict()  # The newest is last.
        self._locks: dict[int, threading.RLock] = {}  # By process: a fork may inherit one held.

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Runs the function. `out` takes arrays to write into, nested as the results are."""
        flat = (*args, *kwargs.values()) if kwargs else args
        key = _native.signature(flat)
        traced = self._cached((key, *kwargs) if kwargs else key)
        if traced is None:
            return self._call_with_any(args, kwargs, out)
        if out is not None:
            return _run_into(traced, tuple([a for a in flat if type(a) is np.ndarray]), out)
        results = traced.plan._native.run(flat, ())
        return (
            results[0] if traced.results is LEAF else _trees.rebuild(traced.results, iter(results))
        )

    def _call_with_any(self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
        form, leaves = _leaves((args, kwargs))
        for leaf in leaves:
            if isinstance(leaf, Value) or is_dask(leaf):
                if out is not None:
                    raise TypeError("`out` cannot be used with traced values or Dask arrays")
                inner = self._function if graph_of(leaves) else self.lazy
                return inner(*args, **kwargs)
        inputs = tuple(map(as_input, leaves))
        traced = self._for_arrays(form, inputs)
        if out is not None:
            return _run_into(traced, inputs, out)
        return _trees.rebuild(traced.results, iter(traced.plan._native.run(inputs, ())))

    def graph(self, /, *args: Any, **kwargs: Any) -> Graph:
        """A new graph for these arguments, to save. A `Spec` can stand for an array."""
        form, leaves = _leaves((args, kwargs))
        return _trace(self._function, form, [*map(spec_of, leaves)])[0]

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """The plan for these arguments. A `Spec` can stand for an array."""
        form, leaves = _leaves((args, kwargs))
        if all(map(is_in_memory, leaves)):
            return self._for_arrays(form, tuple(map(as_input, leaves))).plan
        return self._for_specs(form, leaves).plan

    def stream(
        self,
        /,
        *args: Any,
        out: Any,
        memory: int = 256 << 20,
        box: Box | None = None,
        spill_folder: Path | None = None,
        progress: Callable[[float], object] | None = None,
        **kwargs: Any,
    ) -> StreamReport:
        """Runs a part at a time, in `memory` bytes, from and into anything that can be sliced.

        An argument that is a `pathlib.Path` is a .npy, PNG, JPEG or TIFF file, and so may `out` be.
        With `box`, only that part of each result is computed, and `out` has its shape.
        """
        sources: list[Any] = []
        form = _trees.flatten((args, kwargs), lambda x: is_array(x) or _is_path(x), sources)
        plan, results = self._for_specs(
            form, [describe_file(x) if _is_path(x) else x for x in sources]
        )
        boxes = {} if box is None else dict.fromkeys(plan.outputs, box)
        sinks = _arranged(out, results)
        return plan.stream(
            *sources,
            out=sinks,
            memory=memory,
            boxes=boxes,
            spill_folder=spill_folder,
            progress=progress,
        )

    def lazy(self, /, *args: Any, chunks: Any = None, **kwargs: Any) -> Any:
        """Gives Dask arrays, each chunk of which reads just what the plan says that it requires.

        A call with a Dask array comes here. `chunks` is for the results.
        """
        from . import _dask

        return _dask.map_chunks(self, *_leaves((args, kwargs)), chunks)

    def cache_clear(self) -> None:
        """Forgets all plans, so that the function is traced again."""
        self._cache.clear()

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """It goes by name, unless it is from a script or a notebook. Its plans stay behind."""
        name: str = getattr(self, "__qualname__", "")
        with contextlib.suppress(AttributeError, KeyError):
            if operator.attrgetter(name)(sys.modules[self.__module__]) is self:
                if self.__module__ != "__main__":
                    return name
                # So pickle finds the function, and cloudpickle sends it to workers that lack it.
                vars(self)["__wrapped__"].__qualname__ = f"{name}.__wrapped__"
        return Fused, (self._function, self._options, self._cache_size)

    def __repr__(self) -> str:
        return f"<fused {self._function!r}>"

    def _cached(self, key: Hashable) -> Traced | None:
        try:
            self._cache.move_to_end(key)
            return self._cache[key]
        except KeyError:
            return None
        except TypeError as error:
            raise TypeError(f"arguments that are not arrays must be hashable: {error}") from None

    def _for_arrays(self, form: Form, arrays: tuple[Any, ...]) -> Traced:
        args, kwargs = _trees.rebuild(form, iter(arrays))
        key: Hashable = _native.signature((*args, *kwargs.values()))
        if key is None:
            key = (form, _native.signature(arrays))
        elif kwargs:
            key = (key, *kwargs)
        return self._cached(key) or self._add(key, form, arrays, [*map(_native.layout, arrays)])

    def _for_specs(self, form: Form, things: Sequence[Any]) -> Traced:
        specs = tuple(map(spec_of, things))
        key = (form, specs)
        return self._cached(key) or self._add(key, form, specs, ["dense"] * len(specs))

    def _add(self, key: Hashable, form: Form, arrays: Sequence[Any], layouts: list[str]) -> Traced:
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            if (traced := self._cached(key)) is not None:
                return traced
            graph, results = _trace(self._function, form, arrays)
            promised = {value.name: "dense" for value in graph.outputs}
            promised.update(zip([value.name for value in graph.inputs], layouts, strict=True))
            traced = Traced(Plan(graph, self._options, promised), results)
            for warning in traced.plan.warnings:
                warnings.warn(warning, RuntimeWarning, stacklevel=5)
            self._cache[key] = traced
            with contextlib.suppress(KeyError):  # Another thread may clear it.
                while len(self._cache) > self._cache_size:
                    self._cache.popitem(last=False)
            return traced


def _run_into(traced: Traced, inputs: tuple[Any, ...], out: Any) -> Any:
    if traced.results is LEAF and type(out) is np.ndarray and _native.signature((out,)):
        traced.plan._run(inputs, (out,))
    else:
        traced.plan._run(inputs, tuple(map(as_output, _arranged(out, traced.results))))
    return out


def _arranged(out: Any, results: Form) -> list[Any]:
    """The arrays of `out`, in the order of the results."""
    if results == LEAF:
        return list(out) if isinstance(out, tuple) and len(out) == 1 else [out]
    if results[0] == "dict" and isinstance(out, dict) and out.keys() == set(results[1]):
        parts = [out[key] for key in results[1]]
    elif results[0] == "list" and isinstance(out, tuple | list) and len(out) == len(results) - 2:
        parts = list(out)
    elif results[0] in ("dict", "list"):
        shown = _trees.rebuild(results, iter(lambda: "array", None))
        raise TypeError(f"`out` must be nested as the results are: {shown}")
    else:
        return []
    return [a for part, form in zip(parts, results[2:], strict=True) for a in _arranged(part, form)]


@overload
def fuse(
    function: Callable[..., Any],
    /,
    *,
    schedule: Schedule | str = ...,
    threads: int = ...,
    checked: bool = ...,
    codegen: bool = ...,
    cache_size: int = ...,
) -> Fused: ...


@overload
def fuse(
    *,
    schedule: Schedule | str = ...,
    threads: int = ...,
    checked: bool = ...,
    codegen: bool = ...,
    cache_size: int = ...,
) -> Callable[[Callable[..., Any]], Fused]: ...


def fuse(
    function: Callable[..., Any] | None = None,
    /,
    *,
    schedule: Schedule | str = "auto",
    threads: int = 0,
    checked: bool = False,
    codegen: bool = True,
    cache_size: int = 64,
) -> Fused | Callable[[Callable[..., Any]], Fused]:
    """Makes a function of arrays run as one fused graph. Use it as `@fuse` or `@fuse(threads=1)`.

    The function is traced once for each set of its arrays' shapes, types and layouts, and of its
    other arguments' values. The last `cache_size` plans are kept. The other options are `plan`'s.
    """
    options = plan_options(schedule, threads, checked, codegen)
    if function is None:
        return lambda function: Fused(function, options, cache_size)
    return Fused(function, options, cache_size)
