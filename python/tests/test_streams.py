import tracemalloc

import dask.array
import h5py
import numpy as np
import PIL.Image
import pytest
import scipy.ndimage as ndi
import zarr
from support import assert_same, scipy_top_hat, top_hat

import mullion as ml


class Sliced:
    """Has nothing but a shape, a type and slices, which it notes."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.boxes = array, array.shape, array.dtype, []

    def __getitem__(self, box):
        self.boxes.append(box)
        return self.array[box].copy()

    def __setitem__(self, box, values):
        self.array[box] = values


@pytest.fixture(scope="module")
def large():
    return np.random.default_rng(2).integers(0, 1 << 16, (1500, 1300), np.uint16)


@pytest.fixture(scope="module")
def expected(large):
    return scipy_top_hat(large)


@pytest.fixture(params=["zarr", "hdf5", "mapped", "swapped", "sliced"])
def store(request, tmp_path):
    with h5py.File(tmp_path / "arrays.h5", "w") as file:
        yield {
            "zarr": lambda name, x: zarr.create_array(
                tmp_path / name, shape=x.shape, dtype=x.dtype, chunks=(128, 256)
            ),
            "hdf5": lambda name, x: file.create_dataset(name, x.shape, x.dtype, chunks=(100, 100)),
            "mapped": lambda name, x: np.memmap(tmp_path / name, x.dtype, "w+", shape=x.shape),
            "swapped": lambda name, x: np.empty(x.shape, x.dtype.newbyteorder()),
            "sliced": lambda name, x: Sliced(np.empty_like(x)),
        }[request.param]


def test_anything_that_can_be_sliced_streams(store, large, expected):
    source, sink, done = store("source", large), store("sink", large), []
    source[...] = large
    report = top_hat.stream(source, out=sink, memory=3 << 20, progress=done.append)
    assert_same(np.array(sink[...], large.dtype), expected)
    assert report.parts > 1
    assert done == sorted(done)
    assert done[-1] == 1


def test_files_stream(large, expected, tmp_path):
    PIL.Image.fromarray(large).save(tmp_path / "in.tif")
    top_hat.stream(tmp_path / "in.tif", out=tmp_path / "out.npy", memory=4 << 20)
    assert_same(np.load(tmp_path / "out.npy"), expected)
    with pytest.raises(ZeroDivisionError):
        top_hat.stream(large // 2, out=tmp_path / "out.npy", progress=lambda done: 1 / 0)
    assert_same(np.load(tmp_path / "out.npy"), expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.tif", "out.npy"]


def test_python_holds_no_more_than_its_share(large):
    source, sink = Sliced(large), Sliced(np.empty_like(large))
    top_hat.plan(source)
    tracemalloc.start()
    report = top_hat.stream(source, out=sink, memory=2 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + report.memory_bytes <= 2 << 20


def test_a_box_reads_only_what_it_requires(large, expected):
    source, out = Sliced(large), np.empty((20, 30), large.dtype)
    top_hat.stream(source, out=out, box=np.s_[100:120, -30:])
    assert_same(out, expected[100:120, -30:])
    assert sum(large[box].size for box in source.boxes) == 28 * 34
    required = top_hat.plan(source).required({"y": np.s_[100:120, -30:]})
    assert required == {"x": (np.s_[96:124, 1266:1300],)}


def test_a_python_kernel_and_a_reduction_stream(large):
    peaks = ml.kernel([(-1, 1), (-1, 1)], "wrap")(lambda tile: ndi.maximum_filter(tile, 3))
    out = np.empty_like(large)
    ml.fuse(lambda x: peaks(x) - x.min()).stream(Sliced(large | 1), out=out, memory=4 << 20)
    assert_same(out, ndi.maximum_filter(large | 1, 3, mode="wrap") - 1)


def test_mistakes_in_a_stream(large):
    class Failing(Sliced):
        def __getitem__(self, box):
            raise ConnectionError("gone")

    class Short(Sliced):
        def __getitem__(self, box):
            return self.array[box][:1]

    def interrupt(done):
        raise KeyboardInterrupt

    out = np.empty_like(large)
    for source, options, error, message in [
        (Failing(large), {}, ConnectionError, "gone"),
        (Short(large), {}, ValueError, "the slice"),
        (large, {"out": Sliced(out[1:])}, ValueError, "the sink 'y' must have the shape"),
        (large, {"out": out.astype(float)}, TypeError, "must be uint16"),
        (large, {"out": large[::-1]}, ValueError, "overwrite a source"),
        (large, {"memory": 100}, ValueError, "memory"),
        (large, {"progress": interrupt}, KeyboardInterrupt, None),
    ]:
        with pytest.raises(error, match=message):
            top_hat.stream(source, **{"out": out} | options)


@pytest.mark.parametrize(
    "function",
    [
        top_hat,
        lambda x: ml.stencil(ml.exp(x), np.ones((3, 41)) / 7, "wrap"),
        lambda x: ml.resize(x, (70, 333), "lanczos", antialias=True),
        lambda x: ml.pad(x.T[::-1], 40)[None],
        lambda x: x - x.mean(axis=0),
        lambda x: x.sum(),
        lambda x: ml.kernel([(-1, 1)], "edge")(lambda t: t[:, 2:] - t[:, :-2])(x),
    ],
)
def test_dask_gives_the_bits_of_a_whole_run(floats, function):
    fused = ml.fuse(function)
    lazy = fused(dask.array.from_array(floats, chunks=((60, 1, 0, 89), 16)))
    assert isinstance(lazy, dask.array.Array)
    assert_same(np.asarray(lazy), fused(floats))


def test_a_dask_chunk_reads_only_its_neighbours(large, expected):
    source = Sliced(large)
    chunked = dask.array.from_array(source, chunks=100, name=False, meta=large)
    lazy = top_hat(chunked)
    assert lazy.chunks == chunked.chunks
    assert not source.boxes
    assert_same(lazy.blocks[3, 4].compute(), expected[300:400, 400:500])
    assert len(source.boxes) == 9


def test_dask_with_other_arrays_and_several_results(floats):
    both = ml.fuse(lambda x, row, by: (x + row, x * by))
    total, scaled = both.lazy(
        dask.array.from_array(floats, chunks=50), floats[0], 2, chunks=(75, 99)
    )
    assert total.chunksize == (75, 99)
    assert_same(total.compute(), floats + floats[0])
    assert_same(scaled.compute(), floats * 2)


def test_dask_in_other_processes(script):
    program = """
    import dask.array

    if __name__ == "__main__":
        x = np.arange(600.0).reshape(20, 30)
        peaks = ml.fuse(lambda x: ml.pool(x, "max", 5, "wrap"))
        lazy = peaks(dask.array.from_array(x, chunks=10))
        print(np.array_equal(lazy.compute(scheduler="processes", num_workers=1), peaks(x)))
    """
    assert script(program) == "True"


def test_a_sink_that_is_a_source_under_another_object_is_refused(tmp_path):
    flip = ml.fuse(lambda x: x[::-1])
    x = np.arange(48, dtype=np.float32).reshape(8, 6)
    np.save(path := tmp_path / "x.npy", x)
    zarr.create_array(tmp_path / "x.zarr", data=x)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = x
        for source, sink in [
            (memoryview(x), x),
            (np.load(path, mmap_mode="r"), np.load(path, mmap_mode="r+")),
            (path, np.load(path, mmap_mode="r+")),
            (file["x"], file["x"]),
            (zarr.open(tmp_path / "x.zarr"), zarr.open(tmp_path / "x.zarr")),
        ]:
            with pytest.raises(ValueError, match="overwrite a source|overlaps"):
                flip.stream(source, out=sink)


def test_parts_of_one_file_and_a_file_that_is_replaced_may_be_source_and_sink(tmp_path):
    flip = ml.fuse(lambda x: x[::-1])
    x = np.arange(48, dtype=np.float32).reshape(8, 6)
    np.save(path := tmp_path / "x.npy", x)
    flip.stream(path, out=path)
    assert_same(np.load(path), x[::-1])
    flip.stream(np.load(path, mmap_mode="r")[:4], out=np.load(path, mmap_mode="r+")[4:])
    assert_same(np.load(path)[4:], x[4:])
    mapped = np.load(path, mmap_mode="r+")
    flip.stream(mapped[:, :3], out=mapped[:, 3:])
    assert_same(np.load(path)[::-1, 3:], np.load(path)[:, :3])


def test_two_results_cannot_share_a_sink(tmp_path):
    both = ml.fuse(lambda x: (x + 1, x * 2))
    x, out = np.zeros((2, 8, 6), np.float32)
    for sinks in [
        (out, out[::-1]),
        (Sliced(out),) * 2,
        (tmp_path / "y.npy", f"{tmp_path}/./y.npy"),
    ]:
        with pytest.raises(ValueError, match="overwrite each other"):
            both.stream(x, out=sinks)


def test_a_refusal_says_that_slices_take_half_of_the_memory():
    x = np.zeros((80, 60), np.uint8)
    with pytest.raises(ValueError, match="budget is 50 B; that is half of `memory`"):
        top_hat.stream(Sliced(x), out=x.copy(), memory=100)
