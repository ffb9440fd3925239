"""Compiles a graph under every schedule that applies to it, into FOLDER/pipeline.so.

FOLDER/schedules.json then lists each one's name, its function, and the time that it took to
compile. A function takes the inputs and then the outputs, through Halide's `_argv` entry.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

import halide as hl

from . import schedules
from .schedules import SCHEDULES, Schedule
from .stages import Fields
from .translate import translate

MOST_SECONDS = 60  # For one schedule. Halide 14 takes many minutes over some.


def host_target() -> hl.Target:
    """Halide 14 takes AMD's AVX-512 for Sapphire Rapids', and then uses instructions it lacks."""
    target = hl.get_host_target()
    if "avx512_fp16" in Path("/proc/cpuinfo").read_text():
        return target
    return hl.Target(str(target).replace("-avx512_sapphirerapids", ""))


def compile_schedule(graph: Fields, tensors: Fields, schedule: Schedule, file: Path) -> float:
    """Returns the seconds taken. The runtime is left out, which a JIT compile would add."""
    program, out = translate(graph, tensors, schedule.inline_pads)
    target = host_target().with_feature(hl.TargetFeature.NoRuntime)
    start = time.perf_counter()
    schedules.apply(schedule, program, out)
    hl.Pipeline(out.func).compile_to_object(str(file), program.inputs, file.stem, target)
    return time.perf_counter() - start


def compile_apart(graph: Fields, tensors: Fields, schedule: Schedule, file: Path) -> float | None:
    """In a process of its own, which Halide may end if the schedule does not apply."""

    def work(answer: Connection) -> None:
        try:
            answer.send(compile_schedule(graph, tensors, schedule, file))
        except (RuntimeError, getattr(hl, "HalideError", RuntimeError)) as error:
            print(f"{schedule.name}: {str(error).strip()[:200]}", file=sys.stderr)

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=work, args=(theirs,))
    process.start()
    process.join(MOST_SECONDS)
    if process.is_alive():
        print(f"{schedule.name}: not compiled in {MOST_SECONDS} s", file=sys.stderr)
        process.kill()
    return float(ours.recv()) if ours.poll() else None


def main() -> None:
    parser = argparse.ArgumentParser(prog="halide_graph", description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("plan", type=Path, help="what `mullion plan GRAPH --json` prints")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    graph = json.loads(args.graph.read_text())
    tensors = json.loads(args.plan.read_text())["tensors"]

    args.folder.mkdir(parents=True, exist_ok=True)
    rows, objects = [], []
    for number, schedule in enumerate(SCHEDULES):
        file = args.folder / f"schedule_{number}.o"
        if (seconds := compile_apart(graph, tensors, schedule, file)) is not None:
            rows.append({"name": schedule.name, "function": file.stem, "compile_us": 1e6 * seconds})
            objects.append(file)
    if not rows:
        sys.exit(f"no schedule applies to {args.graph}")

    runtime = args.folder / "runtime.o"
    hl.compile_standalone_runtime(str(runtime), host_target())
    library = args.folder / "pipeline.so"
    subprocess.run(
        ["c++", "-shared", "-Wl,-Bsymbolic", "-o", library, runtime, *objects], check=True
    )
    (args.folder / "schedules.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
