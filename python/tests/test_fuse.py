import collections
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest
from support import assert_same, scipy_top_hat, top_hat

import mullion as ml


def counted(function, **options):
    traces = []

    def traced(*args, **kwargs):
        traces.append(args)
        return function(*args, **kwargs)

    return ml.fuse(traced, **options), traces


def test_top_hat_is_scipys(image):
    assert_same(top_hat(image), scipy_top_hat(image))


def test_it_traces_once_for_each_shape_type_and_layout(floats):
    double, traces = counted(lambda x: x * 2)
    kinds = [floats, floats[1:], floats.astype(float), floats[:, :5], floats[:, :10:2]]
    for x in kinds * 2 + [floats.copy(), floats[:, 3:8], memoryview(floats)]:
        assert_same(double(x), np.asarray(x) * 2)
    assert len(traces) == len(kinds)


def test_the_cache_forgets_what_was_used_longest_ago():
    double, traces = counted(lambda x: x * 2, cache_size=2)
    for n in [1, 2, 1, 3, 1, 2]:
        double(np.ones(n))
    assert [x.shape for (x,) in traces] == [(1,), (2,), (3,), (2,)]
    double.cache_clear()
    double(np.ones(2))
    assert len(traces) == 5


def test_python_values_are_constants_and_numpy_scalars_are_inputs(floats):
    scale, traces = counted(lambda x, by: x * by)
    for by in [2, 2, 2.0, 0.0, -0.0, True, float("nan"), float("nan")]:
        assert scale(floats, by).tobytes() == (floats * by).tobytes()
    assert len(traces) == 6
    for by in np.float32([1, 2, 3]):
        assert_same(scale(floats, by=by), floats * by)
    assert len(traces) == 7


def test_keywords_and_strings_are_part_of_the_key(floats):
    function = ml.fuse(lambda a, b, kind="sum": getattr(a - b, kind)(axis=0))
    for _ in range(2):
        assert_same(function(a=floats, b=floats * 2, kind="max"), (-floats).max(axis=0))
        assert_same(function(b=floats, a=floats * 2, kind="max"), floats.max(axis=0))
        assert_same(function(b=floats, a=floats * 2, kind="min"), floats.min(axis=0))


def test_arguments_and_results_may_be_nested(floats):
    pair = collections.namedtuple("pair", "a b")

    @ml.fuse
    def nested(parts, options):
        total = parts[0] + parts[1][options["rows"]].sum() * 0
        return {"both": pair(total, total), "input": parts[0], "rest": [np.ones(2), None]}

    result = nested([floats, floats], {"rows": slice(1, 3)})
    for found in (result["both"].a, result["both"].b, result["input"]):
        assert_same(found, floats)
        assert not np.shares_memory(found, floats)
    assert_same(result["rest"][0], np.ones(2))
    assert result["rest"][1] is None


def test_a_fused_function_inlines_into_another(image):
    outer = ml.fuse(lambda x: top_hat(x) // 2)
    assert_same(outer(image), scipy_top_hat(image) // 2)
    assert outer.graph(image).to_json().count('"pool"') == 2


def test_it_works_as_a_method(floats):
    class Gain:
        def __init__(self, by):
            self.by = by

        @ml.fuse
        def apply(self, x):
            return x * self.by

    assert_same(Gain(2).apply(floats), floats * 2)
    assert_same(Gain(3).apply(floats), floats * 3)


def test_out_takes_any_strides(image):
    canvas = np.zeros((300, 500), np.uint8)
    for out in [
        np.empty_like(image),
        canvas[:150, :211],
        canvas[::-2, :422:2],
        canvas.T[:150, :211],
    ]:
        assert top_hat(image, out=out) is out
        assert_same(out, scipy_top_hat(image))


def test_out_may_be_the_input(image):
    expected = scipy_top_hat(image)
    assert_same(top_hat(image, out=image), expected)


def test_out_is_nested_as_the_results_are(floats):
    both = ml.fuse(lambda x: {"a": x + 1, "b": x - 1})
    out = {"b": np.empty_like(floats), "a": np.empty_like(floats)}
    both(floats, out=out)
    assert_same(out["a"], floats + 1)
    assert_same(out["b"], floats - 1)
    with pytest.raises(TypeError, match="nested as the results"):
        both(floats, out=out["a"])
    with pytest.raises(ValueError, match="overlaps"):
        both(floats, out={"a": out["a"], "b": out["a"]})


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda x: x.astype(float), TypeError, "must be uint8"),
        (lambda x: x[1:].copy(), ValueError, "must have the shape"),
        (lambda x: np.broadcast_to(x[0], x.shape), ValueError, "read-only"),
        (lambda x: x.tolist(), TypeError, "arrays in memory"),
        (
            lambda x: np.lib.stride_tricks.as_strided(x.copy(), strides=(0, 1)),
            ValueError,
            "overlap",
        ),
    ],
)
def test_a_bad_out_is_refused(image, make, error, message):
    with pytest.raises(error, match=message):
        top_hat(image, out=make(image))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 8])
def test_odd_shapes(shape):
    assert_same(ml.fuse(lambda x: x + 1)(np.ones(shape)), np.full(shape, 2.0))


def test_mistakes_in_the_function_are_explained(floats):
    kept = []
    ml.fuse(lambda x: kept.append(x) or x)(floats)
    for function, error, message in [
        (lambda x: x if x.sum() > 0 else -x, TypeError, "cannot branch on.*ml.where"),
        (lambda x: x * float(x[0, 0]), TypeError, "not known yet"),
        (lambda x: np.asarray(x), TypeError, "ml.kernel"),
        (lambda x: np.sort(x), TypeError, "cannot trace sort"),
        (lambda x: None, TypeError, "must return arrays"),
        (lambda x: x + kept[0], ValueError, "different graphs"),
        (lambda x: kept[0], ValueError, "another trace"),
    ]:
        with pytest.raises(error, match=message):
            ml.fuse(function)(floats)
    with pytest.raises(TypeError, match="hashable"):
        ml.fuse(lambda x, options: x)(floats, {1, 2})
    with pytest.raises(MemoryError):
        ml.fuse(lambda x: ml.broadcast_to(x, (1 << 25, 1 << 25)))(np.ones(1))


def test_a_result_that_is_valid_only_in_part_warns(image):
    with pytest.warns(RuntimeWarning, match="valid"):
        ml.fuse(lambda x: ml.pool(x, "max", 3, "undefined"))(image)


def test_it_keeps_the_functions_face_and_pickles(image):
    assert top_hat.__name__ == "top_hat"
    assert list(inspect.signature(top_hat).parameters) == ["x"]
    assert pickle.loads(pickle.dumps(top_hat)) is top_hat
    assert_same(pickle.loads(pickle.dumps(ml.fuse(np.negative)))(image), -image)


def test_a_call_keeps_no_array_alive(image):
    x = image.copy()
    y = top_hat(x)
    references = [weakref.ref(x), weakref.ref(y)]
    del x, y
    gc.collect()
    assert [reference() for reference in references] == [None, None]
