"""Resizes one RGB photo whenever it is asked to, so that it can take turns with Mullion.

    resize.py pillow|libvips MODE WIDTH HEIGHT NEW_WIDTH NEW_HEIGHT PHOTO RESULT

PHOTO and RESULT are files of bare pixels. It writes RESULT, and prints its library's version. From
then on it resizes once for each line that it reads, and answers with an empty line.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from turns import take_turns

Size = tuple[int, int]
Peer = tuple[str, Callable[[], Any], bytes]  # Its version, the timed call, and its result.


def pillow(pixels: bytes, mode: str, size: Size, new_size: Size) -> Peer:
    import PIL.Image

    names = {"box": "BOX", "linear": "BILINEAR", "cubic": "BICUBIC", "lanczos": "LANCZOS"}
    photo = PIL.Image.frombytes("RGB", size, pixels)

    def resize() -> object:
        return photo.resize(new_size, PIL.Image.Resampling[names[mode]])

    result: Any = resize()
    return PIL.__version__, resize, result.tobytes()


def libvips(pixels: bytes, mode: str, size: Size, new_size: Size) -> Peer:
    import pyvips

    pyvips.concurrency_set(1)
    pyvips.cache_set_max(0)  # Or it would answer from its cache.
    photo = pyvips.Image.new_from_memory(pixels, *size, 3, "uchar")
    across, down = (new / old for new, old in zip(new_size, size, strict=True))
    kernel = {"box": "linear", "lanczos": "lanczos3"}.get(mode, mode)  # It has no box.

    def resize() -> bytes:
        return bytes(photo.resize(across, vscale=down, kernel=kernel).write_to_memory())

    return ".".join(str(pyvips.version(part)) for part in range(3)), resize, resize()


def main() -> None:
    peer, mode, *extents, photo, result = sys.argv[1:]
    width, height, new_width, new_height = map(int, extents)
    version, resize, pixels = {"pillow": pillow, "libvips": libvips}[peer](
        Path(photo).read_bytes(), mode, (width, height), (new_width, new_height)
    )
    Path(result).write_bytes(pixels)
    take_turns(version, resize)


if __name__ == "__main__":
    main()
