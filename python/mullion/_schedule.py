"""A schedule says how a graph is run, never what it computes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._graph import Graph, checked_path, existing
from ._types import Path, Shape, as_integers


@dataclass(frozen=True)
class GroupSchedule:
    """Choices for the group of ops that ends in a tensor. What is left out is the planner's."""

    tensor: str
    tile: Shape = ()
    slide: bool | None = None
    streaming: bool | None = None
    threads: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "tile", as_integers(self.tile))


@dataclass(frozen=True)
class Schedule:
    """A strategy ('stepwise', 'aliased', 'fused' or 'auto'), and the tile, on the last axes."""

    strategy: str = "auto"
    tile: Shape = ()
    groups: Sequence[GroupSchedule] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "tile", as_integers(self.tile))
        object.__setattr__(self, "groups", tuple(self.groups))


def as_schedule(given: Schedule | str) -> Schedule:
    if not isinstance(given, Schedule | str):
        raise TypeError(f"a schedule is a strategy's name or a Schedule, not {given!r}")
    return Schedule(given) if isinstance(given, str) else given


def from_native(fields: tuple[Any, ...]) -> Schedule:
    strategy, tile, groups = fields
    return Schedule(strategy, tile, [GroupSchedule(*group) for group in groups])


def load_schedule(path: Path, graph: Graph) -> Schedule:
    """Reads a schedule file. One that was made for another graph is refused."""
    return from_native(graph._native.load_schedule(existing(path)))


def save_schedule(path: Path, schedule: Schedule, graph: Graph) -> None:
    """Writes a schedule file, as `mullion tune` does."""
    graph._native.save_schedule(checked_path(path), as_schedule(schedule))
