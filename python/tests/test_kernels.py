import gc
import traceback
import weakref

import numpy as np
import pytest
import scipy.ndimage as ndi
from support import BORDERS, assert_close, assert_same

import mullion as ml

SMALL = {"max_tile": (32, 48)}
FIVE = [(-2, 2), (-2, 2)]


@pytest.mark.parametrize("border", BORDERS)
def test_a_scipy_filter_has_no_seams(image, border):
    shapes = []

    @ml.kernel(FIVE, border, value=9, **SMALL)
    def median(tile):
        shapes.append(tile.shape)
        return ndi.median_filter(tile, 5)

    assert_same(median(image), ndi.median_filter(image, 5, mode=BORDERS[border], cval=9))
    assert len(shapes) >= 25


def test_it_fuses_with_ops_and_may_return_just_its_tile(floats):
    slope = ml.kernel([(0, 1)], "edge", **SMALL)(lambda tile, by: np.diff(tile) * by)
    chain = ml.fuse(lambda x: slope(x * 2, by=3) + 1)
    assert_same(chain(floats), np.diff(floats * 2, append=floats[:, -1:] * 2) * 3 + 1)


def test_tiles_are_read_only_views(floats):
    tiles = []
    ml.kernel(**SMALL)(lambda tile: tiles.append(tile) or tile)(floats)
    assert all(np.shares_memory(tile, floats) and not tile.flags.writeable for tile in tiles)


@pytest.mark.parametrize("checked", [False, True])
def test_a_tile_that_is_kept_stays_readable(checked):
    kept = []
    keep = ml.kernel([(0, 1), (0, 1)], "edge")(lambda tile: kept.append(tile) or tile)
    ml.fuse(lambda x: keep(x + 1), schedule="stepwise", checked=checked)(np.ones((600, 600)))
    gc.collect()
    assert kept[-1].min() == 2
    assert all(tile.copy().shape == tile.shape for tile in kept)


def test_several_inputs_and_results(floats, image):
    @ml.kernel(dtype=(np.float32, bool), **SMALL)
    def both(a, b, gain):
        return a * gain + b, a > 0

    total, positive = both(floats, image, np.float32(2))
    assert_same(total, floats * 2 + image)
    assert_same(positive, floats > 0)
    assert_same(ml.fuse(lambda x: both(x, image, 2)[0])(floats), total)


def test_a_kernel_may_scale_and_change_its_channels(rng):
    x = rng.random((70, 90, 3), np.float32)

    def enlarge(tile):
        grey = ndi.maximum_filter(tile.sum(axis=2, keepdims=True), (3, 3, 1), mode="nearest")
        return grey.repeat(2, 0).repeat(2, 1)

    window = [(-1, 1), (-1, 1), "whole"]
    tiled = ml.kernel(window, "edge", scale=(2, 2, 1), extents=1, max_tile=(16, 32, 0))(enlarge)
    assert_same(tiled(x), enlarge(x))


def test_tiles_of_one_size(floats):
    shapes = set()
    note = ml.kernel(FIVE, "edge", step=(32, 64), max_tile=(32, 64))
    assert_same(note(lambda tile: shapes.add(tile.shape) or tile)(floats), floats)
    assert shapes == {(36, 68)}


def test_checked_mode_finds_a_window_that_is_too_small(floats):
    def run(size):
        peaks = ml.kernel(FIVE, "edge")(lambda tile: ndi.maximum_filter(tile, size))
        return ml.fuse(peaks, checked=True)(floats[:30, :40])

    assert_same(run(5), ndi.maximum_filter(floats[:30, :40], 5, mode="nearest"))
    with pytest.raises(ml.KernelFault, match="axis 1"):
        run((5, 7))


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 4}, {"checked": True}])
def test_an_exception_arrives_with_its_traceback(floats, options):
    class OwnError(Exception):
        pass

    failing = True

    def deep_inside(tile):
        if failing:
            raise OwnError(tile)
        return tile

    function = ml.fuse(ml.kernel(**SMALL, cost=1e4)(deep_inside), **options)
    with pytest.raises(OwnError) as caught:
        function(floats)
    assert traceback.extract_tb(caught.tb)[-1].name == "deep_inside"
    failing = False
    assert_same(function(floats), floats)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda tile: None, TypeError, "must return an array"),
        (lambda tile: tile[1:], ValueError, "returns the shape"),
        (lambda tile: tile / 2, TypeError, "returns float64, but its `dtype` is uint8"),
        (lambda tile: (tile, tile), ValueError, "returns 2 arrays"),
        (lambda tile: tile.fill(0), ValueError, "read-only"),
    ],
)
def test_a_bad_result_is_refused(image, function, error, message):
    with pytest.raises(error, match=message):
        ml.kernel(FIVE, "edge")(function)(image)


def test_a_bad_declaration_is_refused(image):
    for call, error, message in [
        (lambda: ml.kernel(abs), TypeError, "declares its window"),
        (lambda: ml.kernel((5, 5), "edge"), TypeError, "5 x 5 filter"),
        (lambda: ml.kernel([(2, -2)], "edge"), ValueError, "backwards"),
        (lambda: ml.kernel(FIVE), TypeError, "needs a `border`"),
        (lambda: ml.kernel(FIVE, "egde")(abs)(image), ValueError, "edge"),
        (lambda: ml.kernel(FIVE * 2, "edge")(abs)(image), ValueError, "4 axes"),
        (lambda: ml.kernel(scale=[0])(abs)(image), ValueError, "is empty"),
        (lambda: ml.kernel()(np.add)(image, image[1:]), ValueError, "may differ only"),
        (
            lambda: ml.kernel()(abs).graph(image).to_json(),
            (ValueError, NotImplementedError),
            "register",
        ),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_kernel_may_call_fused_functions(floats):
    inner = ml.kernel()(np.negative)
    assert_same(ml.kernel(**SMALL, cost=1e4)(lambda tile: inner(tile))(floats), -floats)


def test_a_model_that_holds_its_own_kernel_is_collected(floats):
    class Model:
        def __init__(self):
            self.tiled = ml.kernel()(self.forward)

        def forward(self, tile):
            return tile

    model = Model()
    model.tiled(floats)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_a_pytorch_model_has_no_seams(rng):
    torch = pytest.importorskip("torch")
    layers = [torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Conv2d(8, 8, 3)]
    model = torch.nn.Sequential(*layers, torch.nn.PixelShuffle(2)).requires_grad_(False)
    x = rng.random((3, 100, 130), np.float32)
    declare = ml.kernel(["whole", *FIVE], "reflect", scale=(2, 2), extents=2, **SMALL)
    whole = model(torch.tensor(np.pad(x, [(0, 0), (2, 2), (2, 2)], "reflect")))
    assert_close(declare(lambda tile: model(torch.tensor(tile)))(x), whole.numpy())
