"""Five everyday chains, each written for Mullion, for SciPy with NumPy, and for OpenCV."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
import scipy.ndimage as ndi

import mullion as ml

Function = Callable[[Any], Any]

GAUSS = cv2.getGaussianKernel(9, 1.0, cv2.CV_32F).ravel()
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
SOBEL = np.outer([1, 2, 1], [-1, 0, 1])


class Chain(NamedTuple):
    name: str
    prepare: Function  # Makes its input from RGB bytes.
    mullion: Function
    scipy: Function
    opencv: Function


def green(photo: Any) -> Any:
    return photo[..., 1].copy()


def green_floats(photo: Any) -> Any:
    return green(photo) / np.float32(255)


def top_hat(x: Any) -> Any:
    return x - ml.pool(ml.pool(x, "min", 5, "edge"), "max", 5, "edge")


def top_hat_opencv(x: Any) -> Any:
    square = np.ones((5, 5), np.uint8)
    return cv2.morphologyEx(x, cv2.MORPH_TOPHAT, square, borderType=cv2.BORDER_REPLICATE)


def unsharp(photo: Any) -> Any:
    x = photo.astype(np.float32)
    blur = ml.stencil(ml.stencil(x, GAUSS, "reflect", axes=0), GAUSS, "reflect", axes=1)
    return (1.5 * x - 0.5 * blur).astype(np.uint8, saturate=True)


def unsharp_scipy(photo: Any) -> Any:
    x = photo.astype(np.float32)
    blur = ndi.gaussian_filter(x, (1, 1, 0), mode="mirror")
    return np.clip(np.rint(1.5 * x - 0.5 * blur), 0, 255).astype(np.uint8)


def unsharp_opencv(photo: Any) -> Any:
    return cv2.addWeighted(photo, 1.5, cv2.GaussianBlur(photo, (9, 9), 1.0), -0.5, 0)


def edges(photo: Any) -> Any:
    grey = (photo.astype(np.float32) * LUMA).sum(axis=2)
    return ml.hypot(ml.stencil(grey, SOBEL, "reflect"), ml.stencil(grey, SOBEL.T, "reflect"))


def edges_scipy(photo: Any) -> Any:
    grey = photo.astype(np.float32) @ LUMA
    across, down = (ndi.sobel(grey, axis, mode="mirror") for axis in (1, 0))
    return np.sqrt(across * across + down * down)


def edges_opencv(photo: Any) -> Any:
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    return cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))


def local_contrast(x: Any) -> Any:
    mean = ml.pool(x, "mean", 7, "reflect")
    return (x - mean) / ml.sqrt(ml.pool(x * x, "mean", 7, "reflect") - mean * mean + 0.01)


def local_contrast_scipy(x: Any) -> Any:
    mean = ndi.uniform_filter(x, 7, mode="mirror")
    return (x - mean) / np.sqrt(ndi.uniform_filter(x * x, 7, mode="mirror") - mean * mean + 0.01)


def local_contrast_opencv(x: Any) -> Any:
    mean = cv2.blur(x, (7, 7))
    spread = cv2.addWeighted(
        cv2.blur(cv2.multiply(x, x), (7, 7)), 1, cv2.multiply(mean, mean), -1, 0.01
    )
    return cv2.divide(cv2.subtract(x, mean), cv2.sqrt(spread))


def mask(x: Any) -> Any:
    bright = (ml.pool(x, "median", 3, "edge") > 128).astype(np.uint8)
    return ml.pool(ml.pool(bright, "max", 3, "edge"), "min", 3, "edge")


def mask_scipy(x: Any) -> Any:
    bright = (ndi.median_filter(x, 3, mode="nearest") > 128).view(np.uint8)
    return ndi.grey_closing(bright, 3, mode="nearest")


def mask_opencv(x: Any) -> Any:
    bright = cv2.threshold(cv2.medianBlur(x, 3), 128, 1, cv2.THRESH_BINARY)[1]
    return cv2.morphologyEx(bright, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


CHAINS = [
    Chain(
        "top-hat", green, top_hat, lambda x: ndi.white_tophat(x, 5, mode="nearest"), top_hat_opencv
    ),
    Chain("unsharp mask", np.asarray, unsharp, unsharp_scipy, unsharp_opencv),
    Chain("edges", np.asarray, edges, edges_scipy, edges_opencv),
    Chain(
        "local contrast", green_floats, local_contrast, local_contrast_scipy, local_contrast_opencv
    ),
    Chain("clean mask", green, mask, mask_scipy, mask_opencv),
]
