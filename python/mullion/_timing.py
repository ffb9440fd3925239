"""Measuring plans, and searching for the fastest schedule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import _native
from ._graph import Graph
from ._plan import Plan, native_options, plan_options
from ._schedule import Schedule, from_native


@dataclass(frozen=True)
class Measurement:
    strategy: str
    threads: int
    workspace_bytes: int
    median_us: float
    roof_us: float  # The time to copy half of what a run must read and write.


@dataclass(frozen=True)
class Tuning:
    schedule: Schedule
    median_us: float
    baseline_us: float  # That of the schedule to beat, in the same race.
    trials: int


def measure(
    plans: Plan | Sequence[Plan], *, seconds: float = 1, roof: bool = True
) -> list[Measurement]:
    """Times plans of one graph on made-up inputs. They take turns, so compare within one call."""
    racing = [plans] if isinstance(plans, Plan) else list(plans)
    if not all(isinstance(plan, Plan) for plan in racing):
        raise TypeError(f"measure takes plans, but got {plans!r}")
    natives = [plan._native for plan in racing]
    return [Measurement(*fields) for fields in _native.measure(natives, float(seconds), bool(roof))]


def tune(
    graph: Graph,
    *,
    seconds: float = 10,
    schedule: Schedule | str = "auto",
    threads: int = 0,
    layout: str | Mapping[str, str] = "rows",
) -> Tuning:
    """Searches, by measuring, for a schedule that beats this one on this machine."""
    options = native_options(graph, plan_options(schedule, threads), layout)
    best, *figures = _native.tune(graph._native, options, float(seconds))
    return Tuning(from_native(best), *figures)
