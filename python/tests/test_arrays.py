import array
import io

import ml_dtypes
import numpy as np
import PIL.Image
import pytest
from support import assert_same, scipy_top_hat, top_hat

import mullion as ml
from mullion._arrays import as_input

same = ml.fuse(lambda x: x)

TYPES = list("?bhilqBHILQefd")


class OnlyDlpack:
    def __init__(self, held):
        self.held = held

    def __dlpack__(self, **options):
        return self.held.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.held.__dlpack_device__()


@pytest.mark.parametrize("dtype", [*TYPES, ml_dtypes.bfloat16])
def test_every_type_goes_through(image, dtype):
    x = (image // 2).astype(dtype)
    assert_same(ml.fuse(lambda x: x[::-1].T)(x), x[::-1].T)


@pytest.mark.parametrize("lend", [lambda x: x, memoryview, OnlyDlpack])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[3:, 5:],
        lambda x: x[::-1, ::-3],
        lambda x: x.T,
        lambda x: x[:, 4:5],
        lambda x: np.broadcast_to(x[:, :1], x.shape),
    ],
)
def test_any_strides_come_in_read_only_and_without_a_copy(floats, view, lend):
    floats.flags.writeable = False
    x = view(floats)
    assert np.shares_memory(as_input(lend(x)), floats)
    assert_same(top_hat(lend(x)), scipy_top_hat(x))


def test_buffers_are_arrays():
    assert_same(same(b"abc"), np.uint8([97, 98, 99]))
    assert_same(same(array.array("h", [1, -2])), np.int16([1, -2]))
    out = bytearray(3)
    assert same(b"abc", out=out) == b"abc"


def test_what_cannot_be_viewed_is_converted(floats):
    misaligned = np.frombuffer(b"." + floats.tobytes(), np.float32, offset=1).reshape(floats.shape)
    record = np.zeros(floats.shape, "u1, f4")
    record["f1"] = floats
    for x in (misaligned, record["f1"], floats.astype(">f4")):
        assert_same(same(x), floats)
    with pytest.raises(ValueError, match="swapped"):
        same(floats, out=floats.astype(">f4"))


@pytest.mark.parametrize("dtype", [complex, object, "U3", "M8[s]", np.longdouble, "u1, u1"])
def test_other_types_are_refused(dtype):
    with pytest.raises(TypeError, match="Mullion has no type"):
        same(np.zeros(3, dtype))


def test_other_arrays_are_refused():
    with pytest.raises(TypeError, match="mask"):
        same(np.ma.masked_less([1.0, 2.0], 2))
    with pytest.raises(ValueError, match="8"):
        same(np.ones((1,) * 9))
    with pytest.raises(TypeError, match="no elements"):
        same(ml.Spec((2,), float))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "I;16", "F", "1", "CMYK"])
def test_pillow_images_have_numpys_pixels(rng, mode):
    made = PIL.Image.fromarray(rng.integers(0, 256, (31, 45, 4), np.uint8)).convert("RGBA")
    picture = made.convert("L").convert(mode) if mode == "I;16" else made.convert(mode)
    file = io.BytesIO()
    picture.save(file, "TIFF")
    mapped = PIL.Image.frombuffer(mode, picture.size, picture.tobytes(), "raw", mode, 0, 1)
    for form in (picture, PIL.Image.open(file), mapped, picture.crop((0, 0, 0, 0))):
        assert_same(same(form), np.asarray(form))


def test_a_pillow_image_of_several_blocks():
    picture = PIL.Image.linear_gradient("L").resize((2500, 2000)).convert("RGB")
    assert_same(same(picture), np.asarray(picture))


def test_pytorch_tensors(floats):
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(floats)
    assert np.shares_memory(as_input(tensor.T), floats)
    assert_same(top_hat(tensor.T), scipy_top_hat(floats.T))
    out = torch.empty(floats.shape)
    assert top_hat(tensor, out=out) is out
    assert_same(out.numpy(), scipy_top_hat(floats))
    half = tensor.bfloat16()[::2]
    assert_same(ml.fuse(lambda x: x.astype(np.float32))(half), half.float().numpy())
    with pytest.raises((BufferError, RuntimeError), match="detach"):
        top_hat(torch.ones(5, 5, requires_grad=True))
