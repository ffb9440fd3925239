"""Schedules that suit any pipeline. The output is cut into blocks, which threads share."""

from dataclasses import dataclass
from typing import Literal

import halide as hl

from .stages import Program, Stage, halide_type

WHOLE_ROWS = 1 << 20


@dataclass(frozen=True)
class Schedule:
    name: str
    # How much of a stored stage is computed at a time. Rows and planes slide through a block.
    step: Literal["row", "plane", "block", "all"]
    height: int
    width: int
    inline_pads: bool


SCHEDULES = [
    Schedule("slide", "row", 128, WHOLE_ROWS, inline_pads=False),
    Schedule("slide, pads inlined", "row", 128, WHOLE_ROWS, inline_pads=True),
    Schedule("tile", "block", 32, 256, inline_pads=False),
    Schedule("tile, pads inlined", "block", 32, 256, inline_pads=True),
    Schedule("wide tile", "block", 16, 1024, inline_pads=True),
    Schedule("deep", "plane", 32, WHOLE_ROWS, inline_pads=True),
    Schedule("root", "all", 128, WHOLE_ROWS, inline_pads=False),
]


def lanes(stage: Stage) -> int:
    dtype = "u8" if stage.dtype == "bool" else stage.dtype
    return 2 * int(hl.get_host_target().natural_vector_size(halide_type(dtype)))


def unroll_channels(stage: Stage) -> int:
    """Unrolls a short last axis, and returns the axis along which vectors run."""
    last = len(stage.shape) - 1
    if last < 2 or stage.shape[last] > 4:
        return last
    stage.func.bound(stage.axes[last], 0, stage.shape[last]).unroll(stage.axes[last])
    return last - 1


def schedule_output(out: Stage, schedule: Schedule) -> tuple[hl.Var, hl.Var]:
    """Returns the loop over blocks, and the loop in which stored stages are computed."""
    for var, extent in zip(out.axes, out.shape, strict=True):
        out.func.bound(var, 0, extent)
    across = unroll_channels(out)
    if across < len(out.shape) - 1:
        for buffer in out.func.output_buffers():
            buffer.dim(1).set_stride(out.shape[-1])
    y, x = out.axes[across - 1 : across + 1]
    height, width = out.shape[across - 1 : across + 1]
    planes = range(across - 1)
    colours = [out.axes[axis] for axis in planes if out.shape[axis] <= 4]
    deep = [out.axes[axis] for axis in planes if out.shape[axis] > 4 and schedule.step == "plane"]

    block, xo, yo, xi, yi = (hl.Var(name) for name in ("block", "xo", "yo", "xi", "yi"))
    out.func.tile(x, y, xo, yo, xi, yi, min(schedule.width, width), min(schedule.height, height))
    out.func.reorder(xi, *colours, yi, *deep, xo, yo).fuse(xo, yo, block)
    out.func.parallel(block).vectorize(xi, lanes(out))
    return block, deep[0] if deep else yi if schedule.step == "row" else block


def schedule_update(stage: Stage, y: hl.Var, x: hl.Var) -> None:
    update = stage.func.update(0)
    if stage.carried is None:
        update.allow_race_conditions()  # It stays serial. This says that it was not forgotten.
        return
    axis, loop = stage.carried
    beside, count = (y, 8) if stage.axes[axis].name() == x.name() else (x, 64)
    outer, inner = hl.Var("xo"), hl.Var("xi")
    update.split(beside, outer, inner, count).reorder(inner, loop, outer)
    update.vectorize(inner, 8).parallel(outer)


def apply(schedule: Schedule, program: Program, out: Stage) -> None:
    block, step = schedule_output(out, schedule)
    for stage in program.stages:
        if not (stage.whole or (stage.kept and not stage.cheap)):
            continue
        if len(stage.shape) < 2:
            stage.func.compute_root()
            continue
        across = unroll_channels(stage)
        y, x = stage.axes[across - 1 : across + 1]
        updates = stage.func.has_update_definition()
        guarded = hl.TailStrategy.GuardWithIf
        stage.func.vectorize(x, lanes(stage), guarded if updates else hl.TailStrategy.Auto)
        if stage.whole or schedule.step == "all":
            stage.func.compute_root().parallel(y, 8, guarded)
        else:
            stage.func.store_at(out.func, block).compute_at(out.func, step)
        if updates:
            schedule_update(stage, y, x)
