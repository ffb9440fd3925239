"""Runs one of this folder's solvers in Devito whenever it is asked to, to take turns with Mullion.

    devito_solvers.py NAME STEPS THREADS INPUT...

The inputs are .npy files. It replaces those of the state with the state after STEPS steps, and
prints Devito's version. From then on it takes STEPS more for each line that it reads, and answers
with an empty line. Its data stays in its own padded arrays, so no copy is timed.
"""

import os
import sys
import time
from typing import Any

import numpy as np

os.environ.update(DEVITO_LANGUAGE="openmp", DEVITO_LOGGING="ERROR")
import devito  # noqa: E402


class FivePoints:
    """The grid's outermost points are ghost cells, which equations of their own fill."""

    def __init__(self, inputs: list[Any], *, wraps: bool) -> None:
        self.start = np.pad(inputs[0], 1, "wrap" if wraps else "edge")
        grid = devito.Grid(self.start.shape, dtype=self.start.dtype.type)
        u = self.u = devito.TimeFunction(name="u", grid=grid, space_order=1)
        t, (y, x) = grid.stepping_dim, grid.dimensions
        around = u[t, y - 1, x] + u[t, y, x - 1] + u[t, y, x + 1] + u[t, y + 1, x]
        if wraps:
            f = devito.Function(name="f", grid=grid, space_order=0)
            f.data[1:-1, 1:-1] = inputs[1]
            update = 0.25 * around + f
        else:
            update = u + 0.2 * (around - 4 * u)
        equations = [devito.Eq(u.forward, update, subdomain=grid.interior)]
        rows, columns = inputs[0].shape
        for ghost, edge, far in ((0, 1, rows), (rows + 1, rows, 1)):
            equations.append(devito.Eq(u[t + 1, ghost, x], u[t + 1, far if wraps else edge, x]))
        for ghost, edge, far in ((0, 1, columns), (columns + 1, columns, 1)):
            equations.append(devito.Eq(u[t + 1, y, ghost], u[t + 1, y, far if wraps else edge]))
        self.operator = devito.Operator(equations)

    def reset(self) -> None:
        self.u.data[0] = self.start

    def state(self, steps: int) -> list[Any]:
        return [self.u.data[steps % 2, 1:-1, 1:-1]]


class Wave:
    """Devito's halo holds the zeros of the border."""

    def __init__(self, inputs: list[Any]) -> None:
        self.inputs = inputs
        shape = inputs[0].shape
        grid = devito.Grid(shape, extent=tuple(n - 1 for n in shape), dtype=np.float32)
        u = self.u = devito.TimeFunction(name="u", grid=grid, time_order=2, space_order=4)
        update = devito.Eq(u.forward, 2 * u - u.backward + 0.1 * u.laplace)
        self.operator = devito.Operator(update, subs=grid.spacing_map)

    def reset(self) -> None:
        self.u.data[0], self.u.data[2] = self.inputs

    def state(self, steps: int) -> list[Any]:
        return [self.u.data[steps % 3], self.u.data[(steps - 1) % 3]]


def fastest_blocks(operator: devito.Operator, threads: int) -> dict[str, int]:
    """Sizes for the loops that Devito blocks, by a short race."""
    names = [p.name for p in operator.parameters if p.name.endswith("_blk0_size")]
    if not names:
        return {}
    choices = [
        dict(zip(names, sizes, strict=False)) for sizes in ((8, 8), (16, 16), (64, 16), (32, 64))
    ]

    def seconds(blocks: dict[str, int]) -> float:
        start = time.perf_counter()
        operator.apply(time_m=0, time_M=5, nthreads=threads, **blocks)
        return time.perf_counter() - start

    seconds(choices[0])  # It compiles.
    return min(choices, key=seconds)


def main() -> None:
    name, steps, threads, *files = sys.argv[1:]
    inputs = [np.load(file) for file in files]
    solver = Wave(inputs) if "wave" in name else FivePoints(inputs, wraps="periodic" in name)
    blocks = fastest_blocks(solver.operator, int(threads))

    def advance() -> None:
        solver.operator.apply(time_m=0, time_M=int(steps) - 1, nthreads=int(threads), **blocks)

    solver.reset()
    advance()
    for file, state in zip(files, solver.state(int(steps)), strict=False):
        np.save(file, np.ascontiguousarray(state))
    print(devito.__version__, flush=True)
    for _ in sys.stdin:
        advance()
        print(flush=True)


if __name__ == "__main__":
    main()
