"""A fused function over Dask arrays.

The whole arrays are planned, once. Each chunk of a result is then a part of that plan, and its task
depends on just the pieces of the inputs' chunks that `Plan.required` names. For a 5 x 5 filter
those are one chunk, and strips 2 wide of its neighbours. Borders stay at the arrays' edges, shapes
may change, and the bits are those of a whole run.
"""

from __future__ import annotations

import bisect
import itertools
import operator
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from . import _trees
from ._arrays import Spec, as_input, is_dask, is_in_memory, spec_of
from ._types import Array, Box, Shape, shape_of

if TYPE_CHECKING:
    from ._fuse import Fused
    from ._plan import Plan, TensorPlan


@dataclass(frozen=True)
class _Job:
    """What a worker in another process needs, to make the same plan."""

    function: Fused
    form: _trees.Form
    specs: tuple[Spec, ...]

    def __call__(
        self, output: str, box: Box, places: Sequence[tuple[str, Shape]], *pieces: Any
    ) -> Array:
        plan = self.function._for_specs(self.form, self.specs).plan
        inputs = [(*place, as_input(piece)) for place, piece in zip(places, pieces, strict=True)]
        result = np.empty(shape_of(box), plan.tensor(output).dtype)
        plan._native.run_part(inputs, [(output, tuple(span.start for span in box), result)])
        return result


def _edges(chunks: Sequence[Sequence[int]]) -> list[list[int]]:
    return [[0, *itertools.accumulate(extents)] for extents in chunks]


def _pieces(edges: list[list[int]], box: Box) -> Iterator[tuple[Shape, Shape, Box]]:
    """For each chunk that meets the box: its index, and the corner and own slices of what does."""
    along = []
    for cuts, span in zip(edges, box, strict=True):
        met = range(bisect.bisect_right(cuts, span.start) - 1, bisect.bisect_left(cuts, span.stop))
        ends = [(k, max(span.start, cuts[k]), min(span.stop, cuts[k + 1])) for k in met]
        along.append([(k, lo, slice(lo - cuts[k], hi - cuts[k])) for k, lo, hi in ends if lo < hi])
    for piece in itertools.product(*along):
        yield tuple(p[0] for p in piece), tuple(p[1] for p in piece), tuple(p[2] for p in piece)


def _default_chunks(shape: Shape, sources: Sequence[Any]) -> Any:
    """Those of the largest input, scaled to this shape if it has as many axes."""
    model = max(sources, key=lambda source: source.size, default=None)
    if model is None or model.ndim != len(shape) or model.size == 0:
        return "auto"
    return tuple(
        chunks if old == new else max(1, -(-max(chunks) * new // old))
        for chunks, old, new in zip(model.chunks, model.shape, shape, strict=True)
    )


def _lazy_output(
    job: _Job, plan: Plan, output: TensorPlan, sources: dict[str, Any], chunks: Any
) -> Any:
    chunks = _default_chunks(output.shape, [*sources.values()]) if chunks is None else chunks
    chunks = dask.array.core.normalize_chunks(chunks, output.shape, dtype=output.dtype)
    name = f"mullion-{uuid.uuid4().hex}"
    edges = {label: _edges(source.chunks) for label, source in sources.items()}
    spans = [[slice(*ends) for ends in itertools.pairwise(cuts)] for cuts in _edges(chunks)]
    tasks: dict[Any, Task] = {}
    for index in np.ndindex(*map(len, spans)):
        box = tuple(along[k] for along, k in zip(spans, index, strict=True))
        places, pieces = [], []
        for label, boxes in plan.required({output.name: box}).items():
            for chunk, corner, own in (p for part in boxes for p in _pieces(edges[label], part)):
                key = (f"piece-{name}", len(tasks))
                whole = TaskRef((sources[label].name, *chunk))
                tasks[key] = Task(key, operator.getitem, whole, own)
                places.append((label, corner))
                pieces.append(TaskRef(key))
        tasks[name, *index] = Task((name, *index), job, output.name, box, places, *pieces)
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[*sources.values()])
    return dask.array.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), output.dtype))


def _as_dask(thing: Any) -> Any:
    if is_dask(thing):
        if np.isnan(thing.size):
            raise ValueError("a plan needs the shape of a Dask array; call compute_chunk_sizes()")
        return thing
    return dask.array.from_array(as_input(thing) if is_in_memory(thing) else thing, name=False)


def map_chunks(function: Fused, form: _trees.Form, leaves: list[Any], chunks: Any) -> Any:
    arrays = [_as_dask(leaf) for leaf in leaves]
    job = _Job(function, form, tuple(map(spec_of, arrays)))
    plan, results = function._for_specs(form, job.specs)
    sources = dict(zip(plan.inputs, arrays, strict=True))
    outputs = (_lazy_output(job, plan, plan.tensor(name), sources, chunks) for name in plan.outputs)
    return _trees.rebuild(results, outputs)
