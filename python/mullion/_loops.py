"""Loops: many steps of a function, as one op. The function is traced once."""

import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from . import _native, _trees
from ._apply import as_value, graph_of
from ._arrays import is_array
from ._fuse import fuse
from ._value import Value


def _loop(
    state: Any,
    count: SupportsIndex | Value,
    body: Callable[[Any], Any],
    until: Callable[[Any, Any], Value] | None,
    every: int,
) -> tuple[Any, Value | None]:
    every = operator.index(every)  # Or a NumPy integer would be traced.
    leaves: list[Any] = []
    form = _trees.flatten(state, is_array, leaves)
    graph = graph_of([*leaves, count])
    if graph is None and leaves:
        results: tuple[Any, Value | None] = fuse(_loop)(state, count, body, until, every)
        return results
    if graph is None:
        raise TypeError(f"the state of a loop needs an array, but is {state!r}")

    def nested(values: list[_native.Value]) -> Any:
        return _trees.rebuild(form, (Value(graph, value) for value in values))

    def step(before: list[_native.Value]) -> list[_native.Value]:
        after: list[Any] = []
        if _trees.flatten(returned := body(nested(before)), is_array, after) != form:
            raise TypeError(
                f"the body of a loop must return the like of {state!r}, not {returned!r}"
            )
        return [as_value(graph, value)._native for value in after]

    def test(before: list[_native.Value], after: list[_native.Value]) -> _native.Value:
        assert until is not None
        return as_value(graph, until(nested(before), nested(after)))._native

    start = [as_value(graph, leaf)._native for leaf in leaves]
    steps = count._native if isinstance(count, Value) else operator.index(count)
    made = graph._native.iterate(start, steps, step, None if until is None else test, every)
    return nested(made), None if until is None else Value(graph, made[-1])


def iterate(state: Any, count: SupportsIndex | Value, body: Callable[[Any], Any]) -> Any:
    """The state after `count` steps of `state = body(state)`.

    The state is an array, or a tuple, list or dict of them, and keeps its shapes and types. The
    body may use values from outside. `count` is a number, or an integer that is read at run time.
    """
    return _loop(state, count, body, None, 1)[0]


def iterate_until(
    state: Any,
    count: SupportsIndex | Value,
    body: Callable[[Any], Any],
    done: Callable[[Any, Any], Value],
    every: int = 1,
) -> tuple[Any, Any]:
    """Like `iterate`, but stops early, and gives the state and the number of steps taken.

    Every `every`-th step also computes `done(before, after)`, and is the last if that holds.
    """
    return _loop(state, count, body, done, every)
