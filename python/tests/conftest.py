import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def image(rng):
    return rng.integers(0, 256, (150, 211), np.uint8)


@pytest.fixture
def floats(rng):
    return rng.standard_normal((150, 211), np.float32)


@pytest.fixture
def command():
    """Runs `mullion` with these arguments."""
    if "MULLION_CLI" not in os.environ:
        pytest.skip("MULLION_CLI does not name the command")
    return lambda *args: subprocess.run([os.environ["MULLION_CLI"], *map(str, args)], check=True)


@pytest.fixture
def script(tmp_path):
    """Runs a program in an interpreter of its own, and gives what it printed."""

    def run(text):
        path = tmp_path / "program.py"
        path.write_text("import numpy as np\nimport mullion as ml\n" + textwrap.dedent(text))
        done = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
