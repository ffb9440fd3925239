"""Mullion runs graphs of array operations in fused, cache-sized tiles.

import mullion as ml

@ml.fuse
def top_hat(x):
    return x - ml.pool(ml.pool(x, "min", (5, 5), border="edge"), "max", (5, 5), border="edge")

y = top_hat(image)  # Any array in, a NumPy array out.
"""

from . import _native, _numpy, ops
from ._arrays import Spec
from ._compound import apply_onnx, crop_and_resize, warp
from ._fuse import Fused, fuse
from ._graph import Graph, load_graph, load_onnx, parse_graph
from ._kernel import kernel
from ._loops import iterate, iterate_until
from ._native import KernelFault
from ._numpy import *  # noqa: F403
from ._plan import Plan, TensorPlan, plan
from ._schedule import GroupSchedule, Schedule, load_schedule, save_schedule
from ._stream import StreamReport
from ._timing import Measurement, Tuning, measure, tune
from ._value import Value
from .ops import *  # noqa: F403

__version__ = _native.version

__all__ = [
    "Fused",
    "Graph",
    "GroupSchedule",
    "KernelFault",
    "Measurement",
    "Plan",
    "Schedule",
    "Spec",
    "StreamReport",
    "TensorPlan",
    "Tuning",
    "Value",
    "apply_onnx",
    "crop_and_resize",
    "fuse",
    "iterate",
    "iterate_until",
    "kernel",
    "load_graph",
    "load_onnx",
    "load_schedule",
    "measure",
    "ops",
    "parse_graph",
    "plan",
    "save_schedule",
    "tune",
    "warp",
]
__all__ += _numpy.__all__
__all__ += ops.__all__
