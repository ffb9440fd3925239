"""Each expression is run by NumPy on arrays, and traced."""

import numpy as np
import pytest
from support import assert_close, assert_same

import mullion as ml

TABLE = np.arange(256, dtype=np.int16) ** 2 // 300

EXACT = """
np.flipud(f); np.fliplr(f); np.rot90(f); np.rot90(f, 2); np.rot90(f, -1, (2, 0)); np.rot90(f, 4)
np.vstack([f, g]); np.vstack([f[0, 0], g[0]]); np.hstack([f, g]); np.hstack([f[0, 0], g[1, 1]])
np.dstack([f[0], g[0]]); np.tile(f, 2); np.tile(u[0], (2, 1, 3)); np.clip(f, a_min=0, a_max=1)
i @ i[0, 0]
f + g; 2 - f; f * 0.1; 1 / f; -f; +f; abs(f); f ** 2; f[0] - g[..., :1]; f * (g > 0); f - u
f * np.float32(3); f * np.float64(0.1); np.float32(2) / f; np.arange(6, dtype=np.float32) * f
i + [1, 2, 3, 4, 5, 6]; u + 200; u - i; i * i; i // 7; i % -5; 100 // (u | 1); u << 2; i >> 3
u & 15; ~u; 3 ^ u; i ** 3; i ** 0; u + True; (f > 0) & (g <= 0.5); (u == 3) | (u != i); ~(f >= g)
f.astype(np.int32); u.astype("float32") / 255; i.astype(bool); f.astype(np.float16); f.astype(float)
np.where(f > 0, f, 0); np.where(f > 0, 1, g); np.where(u, 1, -1); np.where(f > g, 0.5, 2)
np.where(f > 0, u, f); np.maximum(f, g); np.minimum(3, u); np.clip(f, -0.5, 0.5); u.clip(10, 300)
np.clip(f, None, g); np.floor(f); np.ceil(f); np.rint(f * 3); np.round(f, 1); np.trunc(f * 3)
np.sign(f); np.sign(u); np.sign(i); np.sqrt(abs(f)); np.square(i); np.reciprocal(f)
np.isnan(f / (u > 99)); np.isinf(f / (u > 99)); np.isfinite(f / (u > 99)); np.isfinite(u)
np.logical_and(u, f); np.logical_or(u > 9, 0); np.logical_xor(u, i); np.logical_not(u)
np.zeros_like(f); np.ones_like(u, dtype=float); np.full_like(i, 7); u.sum(); i.sum(1)
(f > 0).sum(axis=(0, -1), keepdims=True); u.sum(0, np.uint8); f.max(); np.min(i, 2)
(u > 250).any(0); np.all(u > 5, axis=-1); (u > 200).max(1); f.argmax(); f.argmin(1)
np.argmax(u, keepdims=True); np.cumsum(u); i.cumsum(-1); np.diff(i); np.diff(f, 2, 0)
np.diff(u > 99); f.T; f.transpose(1, 0, 2); f.transpose([2, 0, 1]); np.transpose(f)
f.swapaxes(0, -1); np.moveaxis(f, 0, -1); np.moveaxis(f, (0, 1), (2, 0)); f.reshape(-1, 6)
f.reshape((2, 60)); f.ravel(); np.expand_dims(f, (0, 2)); f[:1].squeeze(); np.flip(f); np.flip(f, 1)
np.broadcast_to(f[0], (3, 5, 6)); np.roll(f, 7); np.roll(f, -2, 1); np.roll(f, (1, 2), (0, 2))
np.roll(f, 1, (0, 0)); u.repeat(2, 1); np.repeat(u, 3); np.concatenate([f, g])
np.concatenate((f, u), axis=-1); np.stack([f, g], 1); np.concatenate([f, g], axis=None)
np.split(f, 2)[1]; np.split(f, [1, 4], -1)[1]; np.pad(f, 2); np.pad(f, (1, 2), "edge")
np.pad(u, ((0, 1), (2, 0), (3, 3)), mode="reflect"); np.pad(u, ((1, 2),), constant_values=9)
np.pad(f, 7, "wrap"); np.pad(f, 1, "symmetric"); f[1]; f[-1, 2]; f[1, 2, 3]; f[1:3, ::2, ::-1]
f[..., None, 2]; f[None]; f[:, 9:]; f[()]; f[...]; f[3:0:-2]; f[np.int64(1)]; f[[0, -1, 2]]
f[..., [2, 1, 0]]; f[[0, 1], [2, 3]]; f[[0, 1], :, [2, 3]]; f[1, :, [2, 3]]; f[:, 1, [2, 3]]
f[u % 4]; f[:, i % 9 - 4]; f[[]]; f[np.arange(4)[:, None], u[:, 0] % 5]; np.take(f, u % 6, axis=2)
f.take([0, 100]); sum(f); f * len(f) + f.ndim + f.size + np.shape(f)[1]
"""

CLOSE = """
f @ g[0, 0]; f[0, :, 0] @ g; f[0, 0] @ g[0, 0]; u @ np.float32([1, 2, 3, 4, 5, 6])
np.exp(f); np.log(abs(f)); np.log2(abs(f)); np.log10(abs(f)); np.tanh(f); np.sin(f); np.cos(f)
np.arctan2(f, g); np.arctan(f); np.hypot(f, g); np.hypot(f, 2); abs(f) ** g; 2 ** f; abs(f) ** 0.4
f.sum(); f.mean((0, 1)); u.mean(); f.std(); f.var(1, ddof=1); u.std(axis=0, keepdims=True)
f.cumsum(1); f @ g[0].T
"""


def expressions(text):
    return [part.strip() for line in text.strip().splitlines() for part in line.split(";")]


@pytest.fixture
def operands(rng):
    f, g = rng.standard_normal((2, 4, 5, 6), np.float32)
    u = rng.integers(0, 256, f.shape, np.uint8)
    return {"f": f, "g": g, "u": u, "i": rng.integers(-999, 999, f.shape, np.int32)}


def traced(expression, operands):
    return ml.fuse(lambda **values: eval(expression, {"np": np, "ml": ml}, values))(**operands)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("expression", expressions(EXACT))
def test_the_same_as_numpy(expression, operands):
    assert_same(traced(expression, operands), eval(expression, {"np": np}, operands))


@pytest.mark.parametrize("expression", expressions(CLOSE))
def test_close_to_numpy(expression, operands):
    assert_close(traced(expression, operands), eval(expression, {"np": np}, operands))


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("u / 255", TypeError, r"cast 'u' \(uint8\).*astype\(np.float32\)"),
        ("2.0 * u", TypeError, "to float64.*cast 'u'"),
        ("i + f", TypeError, "cast 'i'"),
        ("f + i", TypeError, "cast 'i'"),
        ("u + u.astype(np.int8)", TypeError, r"astype\(np.int16\)"),
        ("(f > 0) + 1", TypeError, "astype"),
        ("(f > 0) + (g > 0)", TypeError, "cast it to u8"),
        ("np.sqrt(u)", TypeError, "needs floats.*astype"),
        ("f // 2", TypeError, "needs integers"),
        ("u + 256", OverflowError, "256"),
        ("u + 2 ** 70", OverflowError, "too large"),
        ("i ** -1", ValueError, "negative"),
        ("f + 1j", TypeError, "no type complex"),
        ("f + 'a'", TypeError, "no type"),
        ("f + g[:2]", ValueError, "broadcast"),
        ("f.astype('u8')", TypeError, "8 bytes in NumPy"),
        ("ml.max(f, g)", TypeError, "use maximum"),
        ("f.sum(3)", np.exceptions.AxisError, "out of bounds"),
        ("f.reshape(7)", ValueError, "elements"),
        ("f[4]", IndexError, "out of bounds"),
        ("f[[0, 4]]", IndexError, "out of bounds"),
        ("f[0, 0, 0, 0]", IndexError, "too many"),
        ("f[..., ...]", IndexError, "ellipsis"),
        ("f[0.5]", IndexError, "an index is"),
        ("f[f > 0]", IndexError, "ml.where"),
        ("f[g]", IndexError, "must be integers"),
        ("f[::0]", ValueError, "zero"),
        ("f[: i[0, 0, 0]]", TypeError, "not known yet"),
        ("np.arange(256)[u]", TypeError, "ml.take"),
        ("f.__setitem__(0, 1)", TypeError, "cannot be changed"),
        ("np.add.reduce(f)", TypeError, "only its operands"),
    ],
)
def test_refusals_say_what_to_do(expression, error, message, operands):
    with pytest.raises(error, match=message):
        traced(expression, operands)


def test_a_table_is_looked_up_with_take(image):
    assert_same(ml.fuse(lambda x: ml.take(TABLE, x))(image), TABLE[image])


def test_a_traced_index_out_of_range_gives_the_nearest_entry():
    assert_same(ml.fuse(lambda i: ml.take(TABLE, i))(np.int32([-999, -1, 999])), TABLE[[0, -1, -1]])


def test_functions_run_at_once_on_arrays(floats):
    assert_same(ml.where(floats > 0, floats, 0), np.where(floats > 0, floats, 0))
    assert_same(ml.max(floats, axis=0), floats.max(axis=0))
    assert_same(ml.pad(floats, 1, "edge"), np.pad(floats, 1, "edge"))
