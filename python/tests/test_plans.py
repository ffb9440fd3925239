import html
import pathlib
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.ndimage as ndi
from support import assert_same, scipy_top_hat, top_hat

import mullion as ml

ONNX_MODELS = pathlib.Path(__file__).parents[2] / "tests/fuzz/seeds/onnx"


@pytest.fixture
def graph():
    graph = ml.Graph()
    x, bias = graph.input("x", np.float32, (150, 211)), graph.input("bias", "f32", ())
    graph.output("y", ml.pool(x, "max", (3, 5), "undefined").named("peaks") + bias)
    graph.output("z", -x)
    return graph


def test_a_plan_gives_valid_regions_and_padding(graph, floats):
    plan = ml.plan(graph)
    assert (plan.inputs, plan.outputs) == (("x", "bias"), ("y", "z"))
    (box,) = plan.valid(graph["peaks"])
    assert box == np.s_[1:149, 2:209]
    assert plan.padding("x") == ((1, 1), (2, 2))
    assert plan.tensor("z").storage == "output"
    assert plan.warnings
    y, z = plan.run(floats, np.float32(1))
    assert_same(y[box], ndi.maximum_filter(floats, (3, 5))[box] + 1)
    assert_same(z, -floats)


def test_inputs_go_by_position_or_name_with_any_strides(graph, floats):
    plan, one, strided = ml.plan(graph, layout="dense"), np.float32(1), np.asfortranarray(floats)
    assert_same(plan(floats, bias=one)[1], -floats)
    assert_same(plan({"bias": one, "x": strided})[1], -floats)
    out = {"z": np.empty_like(strided), "y": np.empty_like(floats)}
    assert plan(floats, one, out=out) is out
    assert_same(out["z"], -floats)
    for args, kwargs, error, message in [
        ((floats,), {}, TypeError, "the inputs are"),
        ((floats, one), {"x": floats}, TypeError, "twice"),
        ((floats,), {"bais": one}, TypeError, "bais"),
        ((floats, np.float64(1)), {}, TypeError, "'bias' must be float32"),
        ((floats[1:], one), {}, ValueError, "'x' must have the shape"),
    ]:
        with pytest.raises(error, match=message):
            plan(*args, **kwargs)


def test_a_donated_input_is_updated_in_place():
    graph = ml.Graph()
    cache = graph.input("cache", float, 1 << 20, donate=True)
    graph.output("y", ml.dynamic_update_slice(cache, [7.0], graph.input("at", int, 1)))
    plan, array = ml.plan(graph), np.zeros(1 << 20)
    tracemalloc.start()
    plan(array, np.array([5]), out=array)
    assert tracemalloc.get_traced_memory()[1] < 1 << 20
    tracemalloc.stop()
    assert_same(np.flatnonzero(array), [5])


def test_inputs_may_be_partly_valid_quantised_or_beyond_memory():
    graph = ml.Graph()
    x = graph.input("x", np.uint8, 4, valid=np.s_[1:], quant=(0.5, 10))
    graph.output("y", x.astype(np.float32))
    plan = ml.plan(graph)
    assert plan.valid("y") == (np.s_[1:4,],)
    assert_same(plan(np.uint8([0, 10, 11, 20]))[1:], np.float32([0, 0.5, 5]))
    assert top_hat.plan(ml.Spec((1 << 20, 1 << 20), np.uint8)).workspace_bytes < 1 << 30


@pytest.mark.parametrize(
    "options",
    [
        {"schedule": "stepwise"},
        {"schedule": "aliased", "threads": 1},
        {"schedule": ml.Schedule("fused", tile=(7, 33)), "threads": 3},
        {"schedule": ml.Schedule(groups=[ml.GroupSchedule("y", tile=(16, 64), slide=False)])},
        {"codegen": False},
        {"checked": True},
    ],
)
def test_every_schedule_gives_the_same_bits(floats, options):
    plan = ml.plan(top_hat.graph(floats), **options)
    assert_same(plan(floats), scipy_top_hat(floats))
    assert plan.schedule.strategy == getattr(s := options.get("schedule", "auto"), "strategy", s)
    assert_same(pickle.loads(pickle.dumps(plan))(floats), scipy_top_hat(floats))


def test_codegen_refuses_the_commands_words(floats):
    with pytest.raises(TypeError, match="True or False, not 'off'"):
        ml.plan(top_hat.graph(floats), codegen="off")


def test_a_saved_graph_gives_the_same_bits_in_the_command(command, floats, tmp_path):
    @ml.fuse
    def chain(photo):
        blur = ml.stencil(photo, np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 255, "reflect")
        scaled = ml.tanh(photo - 0.1 * blur) * np.linspace(0, 1, 211, dtype=np.float32)
        return {"small": ml.resize(scaled, (40, 50), "cubic") / scaled.std(), "mask": scaled > 0}

    chain.graph(floats).save(tmp_path / "chain.json")
    np.save(tmp_path / "in.npy", floats)
    command(
        "run", tmp_path / "chain.json", f"--input=photo={tmp_path}/in.npy", "--output-dir", tmp_path
    )
    for name, ours in chain(floats).items():
        assert np.load(tmp_path / f"{name}.npy").tobytes() == ours.tobytes()
    assert ml.load_graph(tmp_path / "chain.json").to_json() == chain.graph(floats).to_json()


def test_a_files_open_extents_are_given(floats):
    text = top_hat.graph(ml.Spec((7, 211), np.float32)).to_json().replace("[7,", "[null,")
    graph = ml.parse_graph(text, shapes={"x": floats.shape})
    assert_same(ml.plan(graph)(floats), scipy_top_hat(floats))


def test_an_onnx_model_gives_the_same_bits_in_the_command(command, rng, tmp_path):
    graph = ml.load_onnx(ONNX_MODELS / "pools.onnx")
    arrays = {x.name: rng.random(x.shape).astype(x.dtype) for x in graph.inputs}
    for name, array in arrays.items():
        np.save(tmp_path / f"in_{name}.npy", array)
    flags = [f"--input={name}={tmp_path}/in_{name}.npy" for name in arrays]
    command("run", ONNX_MODELS / "pools.onnx", *flags, "--output-dir", tmp_path)
    out = {y.name: np.empty(y.shape, y.dtype) for y in graph.outputs}
    for name, ours in ml.plan(graph).run(arrays, out=out).items():
        assert_same(ours, np.load(tmp_path / f"{name}.npy"))


def test_an_onnx_model_goes_inside_a_fused_function(rng):
    graph = ml.load_onnx(ONNX_MODELS / "pools.onnx")
    (x,) = [rng.random(x.shape).astype(x.dtype) for x in graph.inputs]
    inside = ml.fuse(lambda x: ml.apply_onnx(ONNX_MODELS / "pools.onnx", x * 2))
    np.testing.assert_equal(inside(x), ml.plan(graph)(x * 2))


def test_measure_and_tune(floats, tmp_path, graph):
    own = top_hat.graph(floats)
    timed = ml.measure([ml.plan(own, schedule=s) for s in ("stepwise", "auto")], seconds=0.05)
    assert [m.strategy for m in timed] == ["stepwise", "auto"]
    assert all(m.median_us > 0 and m.roof_us > 0 for m in timed)
    best = ml.tune(own, seconds=0.1).schedule
    ml.save_schedule(tmp_path / "best.json", best, own)
    assert ml.load_schedule(tmp_path / "best.json", own) == best
    assert_same(ml.plan(own, schedule=best)(floats), scipy_top_hat(floats))
    with pytest.raises(ValueError, match="graph"):
        ml.load_schedule(tmp_path / "best.json", graph)


def test_a_graph_cannot_change_while_it_is_tuned():
    graph = ml.Graph()
    x = graph.input("x", np.float32, 8)
    graph.output("y", ml.kernel()(lambda tile: (x + 1, tile)[1])(x))
    with pytest.raises(RuntimeError, match="being tuned"):
        ml.tune(graph, seconds=0.1)
    assert (x + 1).shape == (8,)


def test_a_plan_shows_its_page_and_names_stay_text():
    graph = ml.Graph()
    graph.output('"><script>', graph.input("x", float, 4) + 1)
    plan = ml.plan(graph)
    assert "<svg" in plan.html()
    assert "<script>" not in plan.html()
    assert html.escape(plan.html()) in plan._repr_html_()
    assert "script" in repr(plan)


def test_mistakes_raise_fitting_exceptions(graph, tmp_path):
    (tmp_path / "junk").write_bytes(b"\xff{")
    other = ml.Graph().input("x", float, 2)
    for call, error, message in [
        (lambda: ml.load_graph(tmp_path / "absent"), FileNotFoundError, "absent"),
        (lambda: ml.load_graph(tmp_path / "junk"), ValueError, "junk"),
        (lambda: ml.load_onnx(tmp_path / "junk"), ValueError, "junk"),
        (lambda: ml.parse_graph("[]"), ValueError, "object"),
        (lambda: graph.save(tmp_path / "absent/graph.json"), OSError, "absent"),
        (lambda: graph["peeks"], KeyError, "peaks"),
        (lambda: graph.input("x", float, 2), ValueError, "twice"),
        (lambda: graph.input("w", float, -2), ValueError, "negative"),
        (lambda: graph.input("w", float, 2**70), TypeError, "out of range"),
        (lambda: graph.input("w", None, 2), TypeError, "a type is needed"),
        (lambda: graph.output("w", other), ValueError, "another graph"),
        (lambda: graph.output("w", 3), TypeError, "Value"),
        (lambda: ml.iota((2,), 0, int), RuntimeError, "needs a graph"),
        (lambda: ml.plan(top_hat), TypeError, "expected a Graph"),
        (lambda: ml.plan(graph, schedule="fussed"), ValueError, "fused"),
        (lambda: ml.plan(graph, layout={"x": "any", "w": "any"}), ValueError, '"w"'),
        (lambda: ml.plan(graph, threads=-1), ValueError, "threads"),
        (lambda: ml.plan(graph).valid(other), ValueError, "another graph"),
        (lambda: ml.measure([graph]), TypeError, "takes plans"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_plan_never_takes_up_what_its_graph_gained_later():
    graph = ml.Graph()
    x = graph.input("x", np.float32, (4, 6))
    graph.output("y", x + 1)
    plan = ml.plan(graph)
    graph.output("z", x * 2)
    zeros = np.zeros((4, 6), np.float32)
    assert_same(plan.run(zeros), zeros + 1)
    for use in (lambda: plan.run(np.asfortranarray(zeros)), lambda: pickle.dumps(plan)):
        with pytest.raises(ValueError, match="changed since this plan was made"):
            use()
