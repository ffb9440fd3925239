import numpy as np
import pytest
import scipy.ndimage as ndi
from support import assert_close, assert_same

import mullion as ml

CROSS = np.float32([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4


def test_a_loop_uses_values_and_constants_from_outside(floats):
    row = np.linspace(0, 1, floats.shape[1], dtype=np.float32)

    @ml.fuse
    def solve(u, source, count):
        return ml.iterate(u, count, lambda u: ml.stencil(u, CROSS, "wrap") + source * row)

    expected = floats
    for _ in range(9):
        expected = ndi.correlate(expected, CROSS, mode="wrap") + floats[::-1] * row
    assert_close(solve(floats, floats[::-1], 9), expected)
    assert_same(solve(floats, floats[::-1], np.int64(9)), solve(floats, floats[::-1], 9))
    saved = ml.parse_graph(solve.graph(floats, floats, 9).to_json())
    assert_same(ml.plan(saved)(floats, floats[::-1]), solve(floats, floats[::-1], 9))


def test_the_state_may_be_nested_and_the_body_a_kernel():
    add = ml.kernel()(np.add)
    start = {"a": np.zeros(3, int), "b": np.ones(3, int)}
    end = ml.iterate(start, 10, lambda s: {"a": s["b"], "b": add(s["a"], s["b"])})
    assert_same(end["a"], [55] * 3)


def test_a_loop_stops_when_its_condition_holds():
    state, steps = ml.iterate_until(np.ones(4), 99, lambda x: x / 2, lambda _, x: x.max() < 0.1)
    assert_same(state, [1 / 16] * 4)
    assert steps == 4


def test_a_body_must_keep_the_state_as_it_is(floats):
    with pytest.raises(TypeError, match="must return the like"):
        ml.iterate(floats, 2, lambda x: (x, x))
    with pytest.raises(ValueError, match="iterate"):
        ml.iterate(floats, 2, lambda x: x[1:])
    with pytest.raises(ZeroDivisionError):
        ml.iterate(floats, 2, lambda x: 1 / 0)
    kept = []
    with pytest.raises(ValueError, match="graph"):
        ml.fuse(lambda x: ml.iterate(x, 2, lambda x: kept.append(x) or -x) + kept[0])(floats)


def test_ctrl_c_stops_a_loop(script):
    program = """
    import os, signal, threading
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        ml.iterate(np.ones((64, 64)), 1 << 50, lambda x: ml.pool(x, "mean", 3, "edge"))
    except KeyboardInterrupt:
        print("stopped")
    """
    assert script(program) == "stopped"
