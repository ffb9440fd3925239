"""Plans, and running them."""

import functools
import html
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native, _stream
from ._arrays import as_input, as_output, expect_like
from ._graph import Graph
from ._schedule import Schedule, as_schedule, from_native
from ._types import Array, Box, Padding, Path, Shape, as_spans
from ._value import Value


@dataclass(frozen=True)
class TensorPlan:
    """What a plan knows of one tensor. Boxes are tuples of slices, so they index its array."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    valid: tuple[Box, ...]  # Disjoint. All other elements are garbage.
    exact: bool  # No valid element is left out.
    required: Box | None  # Around all that the outputs depend on.
    padding: Padding  # How far the windows of its readers and its writer reach outside it.
    halo: Padding  # The part of that whose values matter.
    storage: str


def plan_options(
    schedule: Schedule | str = "auto", threads: int = 0, checked: bool = False, codegen: bool = True
) -> dict[str, Any]:
    if isinstance(codegen, str):  # The command's "off" would count as true.
        raise TypeError(f"`codegen` is True or False, not {codegen!r}")
    return {
        "schedule": as_schedule(schedule),
        "threads": operator.index(threads),
        "checked": bool(checked),
        "codegen": bool(codegen),
    }


def native_options(graph: Graph, options: dict[str, Any], layout: str | Mapping[str, str]) -> Any:
    if not isinstance(graph, Graph):
        raise TypeError(f"expected a Graph, but got {graph!r}; a fused function has its own `plan`")
    every, each = (layout, {}) if isinstance(layout, str) else ("rows", dict(layout))
    return options | {"layout": every, "layouts": each, "calls_python": bool(graph._kernels)}


class Plan:
    """How a graph runs. It never changes, and any number of threads may run it at once."""

    def __init__(
        self, graph: Graph, options: dict[str, Any], layout: str | Mapping[str, str]
    ) -> None:
        self._options = native_options(graph, options, layout)
        self._native = _native.Plan(graph._native, self._options)
        self._suited: dict[bytes | None, _native.Plan] = {}  # By the signature of the arrays.
        self.graph = graph
        self.inputs: tuple[str, ...] = tuple(self._native.inputs())
        self.outputs: tuple[str, ...] = tuple(self._native.outputs())

    def run(self, /, *arrays: Any, out: Any = None, **named: Any) -> Any:
        """Runs it on inputs that are given in order, by name, or as a dict.

        It returns an array, or a tuple if there are several outputs. `out` takes the same, or a
        dict.
        """
        inputs = tuple(map(as_input, self._inputs_from(arrays, named)))
        if out is not None:
            self._run(inputs, tuple(map(as_output, self._in_order(out, self.outputs, "output"))))
            return out
        results = self._run(inputs, ())
        return results[0] if len(results) == 1 else results

    __call__ = run

    def stream(
        self,
        /,
        *sources: Any,
        out: Any,
        memory: int = 256 << 20,
        boxes: Mapping[str, Box] | None = None,
        spill_folder: Path | None = None,
        progress: Callable[[float], object] | None = None,
        **named: Any,
    ) -> _stream.StreamReport:
        """Runs it a part at a time, in `memory` bytes, from and into anything that can be sliced.

        A path is a .npy, PNG, JPEG or TIFF file.
        An output that a dict for `out` leaves out is not computed. Of one in `boxes` only that box
        is, and its sink has the box's shape. `progress` gets the share that is done.
        """
        inputs = dict(zip(self.inputs, self._inputs_from(sources, named), strict=True))
        if not isinstance(out, Mapping):
            out = dict(zip(self.outputs, self._in_order(out, self.outputs, "output"), strict=True))
        options = _stream.options(memory, self._spans(boxes or {}), spill_folder, progress)
        return _stream.run(self, inputs, out, options)

    def tensor(self, tensor: Value | str) -> TensorPlan:
        if isinstance(tensor, Value) and tensor.graph is not self.graph:
            raise ValueError(f"{tensor!r} belongs to another graph")
        return TensorPlan(
            *self._native.tensor(tensor.name if isinstance(tensor, Value) else tensor)
        )

    def valid(self, tensor: Value | str) -> tuple[Box, ...]:
        """The boxes of a tensor that hold results. The rest read an undefined border or input."""
        return self.tensor(tensor).valid

    def padding(self, tensor: Value | str) -> Padding:
        """How far windows reach before and after each axis of a tensor."""
        return self.tensor(tensor).padding

    def required(self, boxes: Mapping[str, Box]) -> dict[str, tuple[Box, ...]]:
        """The boxes of each input that these boxes of the outputs depend on."""
        return self._native.required(self._spans(boxes))

    @property
    def schedule(self) -> Schedule:
        """Every choice that the planner made."""
        return from_native(self._native.schedule())

    @property
    def workspace_bytes(self) -> int:
        return self._native.workspace_bytes()

    @property
    def bytes_copied(self) -> int:
        return self._native.bytes_copied()

    @property
    def threads(self) -> int:
        return self._native.threads()

    @property
    def warnings(self) -> list[str]:
        """What is allowed but may be a mistake, such as an output that is valid only in part."""
        return self._native.warnings()

    def code(self) -> str:
        """Each expression, with its assembly."""
        return self._native.code()

    def html(self) -> str:
        """A web page that draws the groups, the regions and the workspace."""
        return self._native.html(self.graph._native)

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style leaves the notebook's alone.
        style = "width: 100%; height: 600px; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'

    def __repr__(self) -> str:
        return self._native.text()

    def __reduce__(self) -> tuple[Any, ...]:
        layout = self._options["layouts"] or self._options["layout"]
        return Plan, (self._graph_as_planned("pickle it"), self._options, layout)

    def _graph_as_planned(self, use: str) -> Graph:
        """For another plan, which must take and give the same arrays as this one."""
        now = (self.graph.inputs, self.graph.outputs)
        if [tuple(value.name for value in ports) for ports in now] != [self.inputs, self.outputs]:
            raise ValueError(
                f"the graph's inputs or outputs have changed since this plan was made; to {use}, "
                "plan the graph again"
            )
        return self.graph

    @functools.cached_property
    def _for_any_layout(self) -> _native.Plan:
        graph = self._graph_as_planned("run on arrays with other strides")
        return _native.Plan(graph._native, self._options | {"layout": "any", "layouts": {}})

    def _run(self, inputs: tuple[Array, ...], outputs: tuple[Array, ...]) -> tuple[Array, ...]:
        key = _native.signature(inputs + outputs)
        if key not in self._suited:
            self._suited[key] = self._suited_to(inputs + outputs)
        return self._suited[key].run(inputs, outputs)

    def _suited_to(self, arrays: Sequence[Array]) -> _native.Plan:
        """Checks their types and shapes. For other layouts, it gives another plan."""
        native = self._native
        for k, (name, array) in enumerate(zip(self.inputs + self.outputs, arrays, strict=False)):
            role = "input" if k < len(self.inputs) else "output"
            expect_like(array, self.tensor(name), f"the {role} {name!r}")
            promised = self._options["layouts"].get(name, self._options["layout"])
            if promised != "any" and _native.layout(array) not in ("dense", promised):
                native = self._for_any_layout
        return native

    def _spans(self, boxes: Mapping[str, Box]) -> dict[str, list[tuple[int, int]]]:
        return {name: as_spans(box, self.tensor(name).shape) for name, box in boxes.items()}

    def _inputs_from(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        if len(arrays) == 1 and isinstance(arrays[0], Mapping) and not named:
            return self._in_order(arrays[0], self.inputs, "input")
        if twice := named.keys() & self.inputs[: len(arrays)]:
            raise TypeError(f"the input {twice.pop()!r} is given twice")
        if not named or len(arrays) > len(self.inputs):
            return self._in_order((*arrays, *named.values()), self.inputs, "input")
        by_name = dict(zip(self.inputs, arrays, strict=False)) | named
        return self._in_order(by_name, self.inputs, "input")

    @staticmethod
    def _in_order(given: Any, names: tuple[str, ...], role: str) -> list[Any]:
        if isinstance(given, Mapping):
            if given.keys() != set(names):
                raise TypeError(f"the {role}s are {list(names)}, but got {list(given)}")
            return [given[name] for name in names]
        things = list(given) if isinstance(given, tuple | list) else [given]
        if len(things) != len(names):
            raise TypeError(f"the {role}s are {list(names)}, but got {len(things)}")
        return things


def plan(
    graph: Graph,
    *,
    schedule: Schedule | str = "auto",
    threads: int = 0,
    layout: str | Mapping[str, str] = "rows",
    checked: bool = False,
    codegen: bool = True,
) -> Plan:
    """Plans a graph. It allocates no array, so it works on shapes far beyond memory.

    `threads` is by default all that the process may use. `layout` is what to plan for, for all
    inputs and outputs or by name: 'dense', 'rows' (a last stride of 1) or 'any'. A run on arrays
    with other strides makes a second plan. `checked` tests every call of a kernel against its
    window, slowly. Without `codegen`, an interpreter gives the same results.
    """
    return Plan(graph, plan_options(schedule, threads, checked, codegen), layout)
