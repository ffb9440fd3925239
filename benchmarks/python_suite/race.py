"""Timing in turns, so that a change in the machine's load falls on all alike."""

import ctypes
import statistics
import time
from collections.abc import Callable, Sequence

Turn = Callable[[], float]  # Works for a while, and gives the time of one call in microseconds.

TURN_SECONDS = 0.02


def keep_freed_memory() -> None:
    """Or each temporary is faulted in afresh, and a peer can take several times as long."""
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(most_mappings, 0)


def turn_of(call: Callable[[], object], batch: int = 1) -> Turn:
    def turn() -> float:
        times: list[float] = []
        while sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            for _ in range(batch):
                call()
            times.append(time.perf_counter() - start)
        return statistics.median(times) / batch * 1e6

    return turn


def race(turns: Sequence[Turn], rounds: int) -> list[float]:
    """The median of each."""
    times = [[turn() for turn in turns] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*times, strict=True)]
