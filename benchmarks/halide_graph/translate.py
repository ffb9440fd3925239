"""From a graph file, whose ops are in order, to stages."""

from collections import Counter

import halide as hl
import numpy as np

from . import elementwise, movement, reach, resize, sliding
from .stages import Fields, Op, Program, Stage, halide_type

RULES = elementwise.RULES | movement.RULES | reach.RULES | resize.RULES | sliding.RULES


def declare_input(program: Program, spec: Fields) -> Stage:
    shape = spec["shape"]
    image = hl.ImageParam(halide_type(spec["dtype"]), len(shape))
    if len(shape) > 1 and shape[-1] <= 4:  # Pixels, which Halide must know to be packed.
        image.dim(0).set_bounds(0, shape[-1]).dim(1).set_stride(shape[-1])
    program.inputs.append(image)
    return program.define(shape, spec["dtype"], lambda at: image[tuple(reversed(at))], cheap=True)


def declare_constant(program: Program, spec: Fields) -> Stage:
    dtype = spec["dtype"]
    code = "?" if dtype == "bool" else f"{dtype[0]}{int(dtype[1:]) // 8}"
    read = program.table(np.array(spec["values"], code).reshape(spec["shape"]))
    return program.define(spec["shape"], dtype, read, cheap=True)


def join_outputs(outputs: list[Stage]) -> Stage:
    """One function of a tuple, so that the outputs share their loops."""
    first = outputs[0]
    if any(output.shape != first.shape for output in outputs):
        raise NotImplementedError("outputs that differ in shape")
    joined = Stage(hl.Func(), first.axes, first.shape, first.dtype)
    joined.assign(first.axes, tuple(output(first.axes) for output in outputs))
    return joined


def store_early_stages(graph: Fields, named: dict[str, Stage], made: list[list[Stage]]) -> None:
    """What a whole stage reads through a window cannot be stored by the output's tiles."""
    early = {name for name, stage in named.items() if stage.whole}
    for fields, stages in reversed(list(zip(graph["ops"], made, strict=True))):
        if early.intersection(fields["out"]):
            early.update(fields["in"])
            for stage in stages:
                stage.whole |= stage.kept and not stage.cheap


def translate(graph: Fields, tensors: Fields, inline_pads: bool) -> tuple[Program, Stage]:
    """The stages and the output. `tensors` gives the type and shape for each name."""
    program = Program(inline_pads)
    named = {spec["name"]: declare_input(program, spec) for spec in graph["inputs"]}
    named |= {spec["name"]: declare_constant(program, spec) for spec in graph.get("constants", [])}
    readers = Counter(name for fields in graph["ops"] for name in set(fields["in"]))
    made = []
    for fields in graph["ops"]:
        inputs, count = [named[name] for name in fields["in"]], len(program.stages)
        costly = np.count_nonzero(fields.get("weights", [])) > 9
        for part, name in enumerate(fields["out"]):
            op = Op(program, fields, inputs, part, tensors[name]["shape"], tensors[name]["dtype"])
            named[name] = RULES[fields["op"]](op)
            named[name].kept |= bool(costly) and readers[name] > 1
        made.append(program.stages[count:])
    store_early_stages(graph, named, made)
    return program, join_outputs([named[name] for name in graph["outputs"]])
