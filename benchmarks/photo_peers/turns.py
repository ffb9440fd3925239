"""How a peer in a process of its own takes turns with Mullion."""

import sys
from collections.abc import Callable


def take_turns(version: str, work: Callable[[], object]) -> None:
    """Prints the peer's version. Then it works once for each line that it reads, and answers."""
    print(version, flush=True)
    for _ in sys.stdin:
        work()
        print(flush=True)
