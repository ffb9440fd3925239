"""Does the work of streams/photo.json with libvips, whenever it is asked to.

    sharpen.py PHOTO RESULT

It writes RESULT, and prints by how many KiB that raised its peak resident size, and then libvips's
version. From then on it writes RESULT again for each line that it reads, and answers with an empty
line.
"""

import sys
from pathlib import Path

import pyvips
from turns import take_turns


def status_kib(field: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field) + 1])


def sharpen(photo: str, result: str) -> None:
    image = pyvips.Image.new_from_file(photo, access="sequential")
    image = image.crop(100, 100, image.width - 200, image.height - 200)
    image = image.reduce(1 / 0.9, 1 / 0.9, kernel="linear")
    mask = pyvips.Image.new_from_array([[-1, -1, -1], [-1, 16, -1], [-1, -1, -1]], scale=8)
    image.conv(mask, precision="integer").write_to_file(result)


def main() -> None:
    photo, result = sys.argv[1:]
    pyvips.cache_set_max(0)  # Or it would answer from its cache.
    idle = status_kib("VmRSS:")
    sharpen(photo, result)
    print(status_kib("VmHWM:") - idle)
    version = ".".join(str(pyvips.version(part)) for part in range(3))
    take_turns(version, lambda: sharpen(photo, result))


if __name__ == "__main__":
    main()
