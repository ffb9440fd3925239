"""Prints the tables of `./dev bench python`.

python -m benchmarks.python_suite ROUNDS [PART_OF_A_TABLE'S_NAME...]
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image

import mullion as ml

from .chains import CHAINS, top_hat
from .race import TURN_SECONDS, Turn, keep_freed_memory, race, turn_of

Rows = Iterator[Sequence[object]]

LARGE_GRAPHS = [
    "workloads/unsharp",
    "workloads/harris",
    "workloads/pad_cast_chw",
    "pipelines/float_guided_filter",
    "pipelines/scalar_bilateral",
]
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def make_photo(height: int, width: int) -> Any:
    """Waves of colour under fine grain."""
    y, x, channel = np.ogrid[:height, :width, :3]
    waves = 128 + 90 * np.sin(x / (31 + 7 * channel)) * np.cos(y / (43 - 5 * channel))
    return (waves + np.random.default_rng(0).uniform(-20, 20, waves.shape)).astype(np.uint8)


def duration(us: float) -> str:
    return f"{us:.3g} us" if us < 999 else f"{us / 1000:.3g} ms"


def tiny_calls(rounds: int) -> Rows:
    yield ["A cached call on f32[8, 8]", "Time"]
    x, out = np.ones((2, 8, 8), np.float32)
    hat, gain = ml.fuse(top_hat), ml.fuse(lambda x, by=2: x * by + 1)
    calls: dict[str, Callable[[], object]] = {
        "`x * 2 + 1` in NumPy": lambda: x * 2 + 1,
        "The same, fused": lambda: gain(x),
        "With a number for an argument": lambda: gain(x, 3),
        "With `out=`": lambda: gain(x, out=out),
        "The top-hat": lambda: hat(x),
    }
    times = race([turn_of(call, 200) for call in calls.values()], rounds)
    yield from ([name, duration(us)] for name, us in zip(calls, times, strict=True))


def in_cpp(plan: ml.Plan) -> float:
    return ml.measure(plan, seconds=TURN_SECONDS, roof=False)[0].median_us


def large_graphs(rounds: int) -> Rows:
    yield ["Large graph", "Threads", "C++", "Python with `out=` over it", "with new arrays"]
    rng = np.random.default_rng(0)
    for threads in (1, 2):
        ratios = []
        for name in LARGE_GRAPHS:
            graph = ml.load_graph(Path(__file__).parents[1] / f"{name}.json")
            plan = ml.plan(graph, threads=threads, layout="dense")
            # Mullion's own arrays start on a cache line, as those in C++ do.
            inputs = [ml.cast(rng.uniform(0, 2, x.shape), x.dtype) for x in graph.inputs]
            run = partial(plan.run, *inputs)
            turns: list[Turn] = [
                partial(in_cpp, plan),
                turn_of(partial(run, out=run())),
                turn_of(run),
            ]
            cpp, into, new = race(turns, rounds)
            ratios.append((into / cpp, new / cpp))
            yield [Path(name).name, threads, duration(cpp), *ratios[-1]]
        yield [
            "*geometric mean*",
            threads,
            "",
            *map(statistics.geometric_mean, zip(*ratios, strict=True)),
        ]


def expect_near(ours: Any, theirs: Any, share: float) -> None:
    difference = np.abs(ours.astype(float) - theirs).mean()
    if ours.dtype != theirs.dtype or difference > share * np.abs(theirs.astype(float)).mean():
        raise RuntimeError("a peer gives another result")


def chains(rounds: int) -> Rows:
    yield ["Chain on 1080 x 1920", "Threads", "Mullion", "over SciPy", "over OpenCV"]
    photo = make_photo(1080, 1920)
    for threads in (1, 2):
        cv2.setNumThreads(threads)
        ratios = []
        for chain in CHAINS:
            x, fused = chain.prepare(photo), ml.fuse(chain.mullion, threads=threads)
            expect_near(fused(x), chain.scipy(x), 1e-4)
            expect_near(fused(x), chain.opencv(x), 0.03)  # It rounds to bytes on the way.
            turns = [
                turn_of(partial(function, x)) for function in (fused, chain.scipy, chain.opencv)
            ]
            ours, scipy, opencv = race(turns, rounds)
            ratios.append((ours / scipy, ours / opencv))
            yield [chain.name, threads, duration(ours), *ratios[-1]]
        yield [
            "*geometric mean*",
            threads,
            "",
            *map(statistics.geometric_mean, zip(*ratios, strict=True)),
        ]


def resized(photo: Any) -> Any:
    """torchvision's Resize(256) and CenterCrop(224), with its rounding."""
    sizes = [256 * extent // min(photo.shape[:2]) for extent in photo.shape[:2]]
    small = ml.resize(photo, sizes, "linear", axes=(0, 1), antialias=True)
    top, left = (round((extent - 224) / 2) for extent in sizes)
    return small[top : top + 224, left : left + 224]


@ml.fuse(threads=1)
def preprocess(photo: Any) -> Any:
    return ((resized(photo).astype(np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)


def preprocess_afresh(picture: PIL.Image.Image) -> object:
    preprocess.cache_clear()
    return preprocess(picture)


def preprocessing(rounds: int) -> Rows:
    import torch
    from torchvision import transforms

    yield ["Pillow image", "Mullion", "over torchvision", "with a new plan each time"]
    torch.set_num_threads(1)
    crop = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])
    peer = transforms.Compose([crop, transforms.ToTensor(), transforms.Normalize(MEAN, DEVIATION)])
    for height, width in [(375, 500), (500, 333), (1080, 1920), (3000, 4000)]:
        picture = PIL.Image.fromarray(make_photo(height, width))
        np.testing.assert_array_equal(ml.fuse(resized)(picture), np.asarray(crop(picture)))
        np.testing.assert_array_equal(preprocess(picture), peer(picture).numpy())
        turns = [turn_of(partial(call, picture)) for call in (preprocess, peer, preprocess_afresh)]
        ours, theirs, afresh = race(turns, rounds)
        yield [f"{height} x {width}", duration(ours), ours / theirs, afresh / theirs]


def print_row(cells: Sequence[object]) -> None:
    texts = [
        f"{cell:.{2 + (cell < 0.1)}f}" if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print("|", " | ".join(texts), "|", flush=True)


def main() -> None:
    keep_freed_memory()
    rounds, *chosen = sys.argv[1:]
    for table in (tiny_calls, large_graphs, chains, preprocessing):
        if chosen and not any(part in table.__name__ for part in chosen):
            continue
        rows = table(int(rounds))
        print_row(headings := next(rows))
        print_row(["---", *["---:"] * (len(headings) - 1)])
        for row in rows:
            print_row(row)
        print()


if __name__ == "__main__":
    main()
