import ast
import inspect
import keyword
import pathlib

import numpy as np
import PIL.Image
import pytest
import scipy.ndimage as ndi
import scipy.signal
import scipy.special
from support import BORDERS, assert_close, assert_same

import mullion as ml
from mullion import _native


@pytest.mark.parametrize("op", _native.ops(), ids=lambda op: op[0])
def test_every_op_has_a_function_a_docstring_and_a_stub(op):
    name, inputs, fields, doc, _ = op
    name += "_" * keyword.iskeyword(name)
    assert name in ml.__all__
    kinds = {field[1].name for field in fields}
    if "graph" in kinds:
        return
    function = getattr(ml.ops, name)
    assert " ".join(function.__doc__.split()).startswith(doc)
    expected = {word.rstrip("?.") for word in inputs.split()}
    expected |= set() if "operand" in kinds else {field[0] for field in fields}
    assert set(inspect.signature(function).parameters) == expected
    stubs = ast.parse(pathlib.Path(ml.ops.__file__).with_suffix(".pyi").read_text())
    (stub,) = [node for node in stubs.body if getattr(node, "name", "") == name]
    assert {arg.arg for arg in stub.args.args if arg.annotation} == expected


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [3, (5, 9), (1, 31)])
def test_pools_are_scipys(image, border, size):
    filters = {"min": ndi.minimum_filter, "max": ndi.maximum_filter, "median": ndi.median_filter}
    for kind, oracle in filters.items():
        expected = oracle(image, size, mode=BORDERS[border], cval=7)
        assert_same(ml.pool(image, kind, size, border, value=7), expected)


@pytest.mark.parametrize("border", BORDERS)
def test_stencils_are_scipys(floats, rng, border):
    weights = rng.standard_normal((3, 4))
    mode = BORDERS[border]
    assert_close(ml.stencil(floats, weights, border), ndi.correlate(floats, weights, mode=mode))
    expected = ndi.correlate1d(floats, [1, 2, 4], 0, mode=mode)[::2]
    assert_close(ml.stencil(floats, [1, 2, 4], border, axes=0, strides=2), expected)


def test_one_number_stands_for_every_axis(rng):
    x = rng.random((9, 10, 3), np.float32)
    assert_same(ml.pool(x, "max", 3, "edge"), ndi.maximum_filter(x, 3, mode="nearest"))
    expected = ndi.maximum_filter(x, (3, 3, 1), mode="nearest")
    assert_same(ml.pool(x, "max", 3, "edge", axes=(0, 1), strides=2), expected[::2, ::2])
    expected = ndi.maximum_filter(x, (1, 3, 3), mode="nearest")
    assert_same(ml.pool(x, "max", (3, 3), "edge", strides=2), expected[:, ::2, ::2])


@pytest.mark.parametrize(
    ("mode", "pillows"),
    [("box", "BOX"), ("linear", "BILINEAR"), ("cubic", "BICUBIC"), ("lanczos", "LANCZOS")],
)
def test_resize_has_pillows_bytes(rng, mode, pillows):
    picture = PIL.Image.fromarray(rng.integers(0, 256, (150, 211, 3), np.uint8))
    expected = picture.resize((90, 64), PIL.Image.Resampling[pillows])
    assert_same(ml.resize(picture, (64, 90), mode, axes=(0, 1), antialias=True), expected)


def test_sampling_is_scipys(floats, rng):
    at = rng.uniform(-5, 160, (2, 40)).astype(np.float32)
    expected = ndi.map_coordinates(floats, at, order=1, mode="nearest")
    assert_close(ml.sample(floats, list(at), mode="linear"), expected)
    matrix = [[0.5, 0.25, 3], [-0.25, 0.5, 40]]
    expected = ndi.affine_transform(
        floats, [[0.5, -0.25, 40], [0.25, 0.5, 3]], output_shape=(50, 60), order=1, mode="nearest"
    )
    assert_close(ml.warp(floats, matrix, (50, 60), border="edge"), expected)
    assert_close(ml.warp(floats, np.float32(matrix), (50, 60), border="edge"), expected)
    assert_close(ml.crop_and_resize(floats, (8, 16, 40, 48), (32, 32)), floats[8:40, 16:48])


def test_scans_and_counts(floats, image):
    expected = scipy.signal.lfilter([1], [1, -0.5], floats).astype(np.float32)
    assert_close(ml.scan(floats, 1, decay=0.5), expected)
    assert_same(ml.histogram(image, 256), np.bincount(image.ravel()))
    counts = ml.fuse(lambda x: ml.histogram(x, 8, (-2, 2)))(floats)
    assert_same(counts, np.histogram(floats, 8, (-2, 2))[0])
    sums = ml.scatter_add(image.astype(np.int64), [image % 4], 4)
    assert_same(sums, np.bincount(image.ravel() % 4, image.ravel()).astype(np.int64))


def test_conv_is_scipys(rng):
    x, weights = rng.random((1, 2, 9, 9), np.float32), rng.random((1, 2, 3, 3), np.float32)
    expected = sum(scipy.signal.correlate2d(x[0, c], weights[0, c], "same") for c in range(2))
    assert_close(ml.conv(x, weights, pads=1)[0, 0], expected)
    assert_close(
        ml.conv(x, weights, np.float32([2]), pads=1, strides=2)[0, 0], expected[::2, ::2] + 2
    )


def test_ops_that_numpy_lacks(floats):
    assert_close(ml.sigmoid(floats), scipy.special.expit(floats))
    assert_close(ml.erf(floats), scipy.special.erf(floats))
    windows = np.lib.stride_tricks.sliding_window_view(floats, 8, 1)
    assert_same(ml.frame(floats, 8, 1, step=4), windows[:, ::4])
    assert_same(
        ml.shift(floats, (1, -2), "edge"), ndi.shift(floats, (1, -2), order=0, mode="nearest")
    )
    assert_same(ml.dynamic_slice(floats, np.int32([4, 999]), (2, 3)), floats[4:6, -3:])
    assert_same(ml.cast(np.float32([-3, 2.5, 300]), "uint8", saturate=True), np.uint8([0, 2, 255]))
    ramp = ml.fuse(lambda x: x + ml.iota(x.shape, 1, x.dtype))
    assert_same(ramp(floats), floats + np.arange(211, dtype=np.float32))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ml.pool(x, "maxx", 3, "edge"), ValueError, 'did you mean "max"'),
        (lambda x: ml.pool(x, "max", 3, "nearest"), ValueError, '"edge"'),
        (lambda x: ml.pool(x, "max", 3), TypeError, "border"),
        (lambda x: ml.pool(x, "max", 2.5, "edge"), TypeError, "pool: `size`"),
        (lambda x: ml.pool(x, max, 3, "edge"), TypeError, "pool: `kind`"),
        (lambda x: ml.pool(x, "max", 0, "edge"), ValueError, "at least 1"),
        (lambda x: ml.pool(x, "max", 2**80, "edge"), ValueError, "63 bits"),
        (lambda x: ml.pool(x, "mean", 3, "edge"), TypeError, "needs floats"),
        (lambda x: ml.stencil(x, [[1, 2], [3]], "edge"), ValueError, "inhomogeneous"),
        (lambda x: ml.stencil(x, x, "edge"), TypeError, "not known yet"),
        (lambda x: ml.pad(x, 1.5), TypeError, "integers"),
        (lambda x: ml.pad(x, 1, value=256), ValueError, "cannot hold"),
        (lambda x: ml.reshape(x, [1] * 9), ValueError, "at most 8"),
        (lambda x: ml.concat([]), ValueError, "nothing to join"),
        (lambda x: ml.ops.concat([], 0), ValueError, "at least 1 input"),
    ],
)
def test_bad_fields_are_named(image, call, error, message):
    with pytest.raises(error, match=message):
        ml.fuse(call)(image)


def test_ops_that_run_at_once_take_numpys_numbers_as_traced_ones_do():
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    shifted = ml.warp(x, np.array([[1, 0, -1], [0, 1, 0]]), np.array([4, 7]), value=np.float32(7))
    assert_same(shifted, np.pad(x, ((0, 0), (1, 0)), constant_values=7))
    assert_same(ml.crop_and_resize(x, np.array([1, 2, 3, 5]), (np.int64(2), 3)), x[1:3, 2:5])
    assert ml.iterate_until(x, 9, lambda u: u + 1, lambda _, u: u.min() > 2, np.int64(2))[1] == 4


def test_a_transposed_matrix_is_refused():
    with pytest.raises(ValueError, match="2 x 3"):
        ml.warp(np.zeros((4, 6), np.float32), [[1, 0], [0, 1], [0, 0]], (4, 6))
