"""A progress bar on stderr, for work that turns out to take a while."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

from sluice.errors import SluiceError

DELAY_S = 0.5
WIDTH = 30


@contextlib.contextmanager
def progress_bar(measure: Callable[[], tuple[str, float]]) -> Iterator[None]:
    """`measure` gives a word for the work's state, and the share that is done."""
    ended, started = threading.Event(), time.monotonic()

    def draw() -> None:
        line = ""
        while not ended.wait(DELAY_S):
            with contextlib.suppress(SluiceError):  # the work itself will report it
                state, share = measure()
                bar = "#" * round(WIDTH * min(share, 1))
                elapsed_s = time.monotonic() - started
                line = f"{state:10}[{bar:{WIDTH}}] {min(share, 1):4.0%} {elapsed_s:4.0f} s"
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
