"""A user's program. With --bundled, it may load only libraries that every Linux has."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import mullion as ml

EVERYWHERE = r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z))\.so.*"


@ml.fuse
def top_hat(x: ml.Value) -> ml.Value:
    return x - ml.pool(ml.pool(x, "min", (5, 5), border="edge"), "max", (5, 5), border="edge")


def system_libraries() -> set[str]:
    """Those that the extension needs, and that do not come from this environment."""
    (extension,) = Path(ml.__file__).parent.glob("_native*.so")
    listing = subprocess.check_output(["ldd", extension], text=True)
    found = re.findall(r"(\S+) => (\S+)", listing)
    return {name for name, file in found if not file.startswith(sys.prefix)}


image = np.full((2000, 3000), 10, np.uint8)
image[100, 100] = image[500:600, 500:600] = 200  # A speck, which stands out, and a plateau.
y = top_hat(image)
assert y[100, 100] == y.sum() == 190

if "--bundled" in sys.argv:
    foreign = {name for name in system_libraries() if not re.fullmatch(EVERYWHERE, name)}
    assert not foreign, f"the wheel lacks {foreign}"
