"""Threads, signals, forks and the interpreter's exit."""

import concurrent.futures
import importlib.util
import pickle
import textwrap

import numpy as np
import pytest
from support import assert_same, scipy_top_hat, top_hat

import mullion as ml

# `endless(big)` would take hours, in short tiles, and in little memory.
ENDLESS = """
    import os, signal, threading, time
    endless = ml.fuse(lambda x: ml.sin(x + ml.iota(x.shape, 1, x.dtype)).max(axis=1), threads=2)
    big = np.broadcast_to(np.float32(1), (1 << 10, 1 << 34))
    endless.plan(big)
"""


def test_many_threads_call_one_function(rng):
    images = [rng.random((200 + k % 5, 300)) for k in range(40)]
    function = ml.fuse(top_hat, cache_size=3)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for found, image in zip(pool.map(function, images), images, strict=True):
            assert_same(found, scipy_top_hat(image))


def test_ctrl_c_from_another_thread_stops_a_run(script):
    """That the other thread gets to send it shows that the run has released the GIL."""
    program = """
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        endless(big)
    except KeyboardInterrupt:
        print("stopped", ml.add(np.ones(1), 1))
    """
    assert script(ENDLESS + program) == "stopped [2.]"


def test_a_handler_that_raises_nothing_lets_the_run_go_on(script):
    program = """
    seen = []
    def handle(*_):
        seen.append(1)
        if len(seen) == 3:
            raise TimeoutError
    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    try:
        endless(big)
    except TimeoutError:
        signal.setitimer(signal.ITIMER_REAL, 0)
        print("stopped")
    """
    assert script(ENDLESS + program) == "stopped"


def test_the_interpreter_exits_while_threads_are_in_runs(script):
    program = """
    def repeat(function, x):
        while True:
            function(x)
    slow = ml.fuse(ml.kernel(max_tile=[64], cost=1e4)(np.sort), threads=2)
    for function, x in [(endless, big), (slow, np.ones(9999)), (ml.fuse(abs), np.ones(9999))]:
        threading.Thread(target=repeat, args=[function, x], daemon=True).start()
    time.sleep(0.3)
    print("done")
    """
    assert script(ENDLESS + program) == "done"


WORKERS = """
    import multiprocessing, threading

    negated = ml.kernel(max_tile=(64, 0))(np.negative)

    @ml.fuse(threads=2)
    def peaks(x):
        return negated(ml.pool(x, "max", 3, "edge"))

    def work(n):
        return float(peaks(np.full((500 + n % 3, 600), n, np.float32)).mean())

    def keep_busy(stop):
        while not stop.is_set():
            peaks.cache_clear()
            work(0)

    if __name__ == "__main__":
        stop = threading.Event()
        work(0)
        busy = threading.Thread(target=keep_busy, args=[stop])
        busy.start()
        try:
{}
        finally:
            stop.set()
        print(results == [-n for n in range(len(results))], len(results))
"""


def with_workers(text):
    return WORKERS.format(textwrap.indent(textwrap.dedent(text), " " * 12))


@pytest.mark.parametrize(("method", "tasks"), [("fork", 40), ("spawn", 2)])
def test_workers_start_while_the_parent_plans_and_runs(script, method, tasks):
    text = f"""
    with multiprocessing.get_context("{method}").Pool(2, maxtasksperchild=1) as pool:
        results = pool.map(work, range({tasks}), chunksize=1)
    """
    assert script(with_workers(text)) == f"True {tasks}"


def test_a_scripts_functions_pickle_also_for_workers_that_lack_it(script, tmp_path):
    program = f"""
    import cloudpickle, pathlib, pickle

    @ml.kernel()
    def negated(tile):
        return -tile

    @ml.fuse
    def chain(x):
        return negated(x) + 5

    pathlib.Path({str(tmp_path / "chain")!r}).write_bytes(cloudpickle.dumps(chain))
    print(*(pickle.loads(pickle.dumps(function))(np.ones(1)) for function in (chain, negated)))
    """
    assert script(program) == "[4.] [-1.]"
    assert_same(pickle.loads((tmp_path / "chain").read_bytes())(np.ones(1)), [4.0])


def test_a_child_may_start_threads_if_its_parent_only_planned(script):
    program = """
    import multiprocessing
    peaks = ml.fuse(lambda x: ml.pool(x, "max", 3, "edge").sum(), threads=2)
    x = np.ones((2000, 2000))
    peaks.plan(x)
    def work(_):
        return float(peaks(x))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(set(pool.map(work, range(8))))
    """
    assert script(program) == "{4000000.0}"


@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs PyTorch")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_data_loaders_workers(script, method):
    text = f"""
    from torch.utils.data import DataLoader
    results = list(DataLoader(range(12), None, num_workers=2, collate_fn=work,
                              multiprocessing_context="{method}", timeout=100))
    """
    assert script(with_workers(text)) == "True 12"
