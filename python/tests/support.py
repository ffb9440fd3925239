import numpy as np
import scipy.ndimage as ndi

import mullion as ml

# Mullion's name for each border, and SciPy's.
BORDERS = {
    "constant": "constant",
    "edge": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
    "wrap": "wrap",
}


@ml.fuse
def top_hat(x):
    return x - ml.pool(ml.pool(x, "min", (5, 5), border="edge"), "max", (5, 5), border="edge")


def scipy_top_hat(x):
    return ndi.white_tophat(np.asarray(x), 5, mode="nearest")


def assert_same(found, expected):
    """The same type, shape and elements."""
    assert type(found) is np.ndarray
    np.testing.assert_array_equal(found, np.asarray(expected), strict=True)


def assert_close(found, expected, tolerance=1e-5):
    expected = np.asarray(expected)
    np.testing.assert_allclose(found, expected, tolerance, tolerance, strict=True)
