"""Ops that only move elements."""

import halide as hl

from .stages import Op, Position, Rule, Stage, with_axis


def widths_before(op: Op) -> dict[int, int]:
    pads = op.fields["pads"]
    return {axis: before for axis, (before, _) in zip(op.axes(len(pads)), pads, strict=True)}


def pad(op: Op) -> Stage:
    (x,) = op.inputs
    before = widths_before(op)
    read = x.bordered(list(before), op.fields.get("mode", "constant"), op.fields.get("value", 0))
    return op.result(
        lambda at: read([i - before.get(a, 0) for a, i in enumerate(at)]),
        cheap=x.cheap and op.program.inline_pads,
    )


def unpad(op: Op) -> Stage:
    before = widths_before(op)
    return op.moved(op.inputs[0], lambda at: [i + before.get(a, 0) for a, i in enumerate(at)])


def strided_slice(op: Op) -> Stage:
    (x,) = op.inputs
    starts, ends = op.fields["starts"], op.fields["ends"]
    steps = op.fields.get("steps", [1] * len(starts))
    ranges = [range(n) for n in x.shape]
    for axis, start, end, step in zip(op.axes(len(starts)), starts, ends, steps, strict=True):
        ranges[axis] = ranges[axis][start:end:step]
    return op.moved(x, lambda at: [r.start + r.step * i for r, i in zip(ranges, at, strict=True)])


def split(op: Op) -> Stage:
    axis = op.fields["axis"] % len(op.shape)
    extent = op.shape[axis]
    start = sum(op.fields["sizes"][: op.part]) if "sizes" in op.fields else op.part * extent
    return op.moved(
        op.inputs[0], lambda at: with_axis(at, axis, start if extent == 1 else at[axis] + start)
    )


def concat(op: Op) -> Stage:
    axis = op.fields["axis"] % len(op.shape)
    if any(x.shape[axis] != 1 for x in op.inputs):
        raise NotImplementedError("a concat of parts that are longer than 1")
    return op.result(lambda at: hl.mux(at[axis], [x(with_axis(at, axis, 0)) for x in op.inputs]))


def transpose(op: Op) -> Stage:
    perm = op.fields["perm"]
    return op.moved(op.inputs[0], lambda at: [at[perm.index(axis)] for axis in range(len(at))])


def reshape(op: Op) -> Stage:
    (x,) = op.inputs

    def source(at: Position) -> Position:
        parts = ((i, n) for i, n in zip(at, op.shape, strict=True) if n > 1)
        indices = []
        for extent in x.shape:
            index, covered = 0, 1
            while covered < extent:
                i, n = next(parts)
                index, covered = index * n + i, covered * n
            if covered != extent:
                raise NotImplementedError("a reshape that merges axes")
            indices.append(index)
        return indices

    return op.moved(x, source)


RULES: dict[str, Rule] = {
    "pad": pad,
    "unpad": unpad,
    "slice": strided_slice,
    "split": split,
    "concat": concat,
    "transpose": transpose,
    "reshape": reshape,
}
