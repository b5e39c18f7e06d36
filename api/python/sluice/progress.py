"""A progress bar on stderr, for work that turns out to take a while."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable

from sluice.errors import SluiceError

DELAY_S = 0.5
POLL_S = 0.25
WIDTH = 30


class ProgressBar:
    """Shown while its `with` block runs. `measure` gives a word for the work's state, and the share
    that is done.

    One thread draws for all bars, since starting one would take longer than a small plan does.
    """

    _lock = threading.Lock()
    _open: list["ProgressBar"] = []
    _painter: threading.Thread | None = None

    def __init__(self, measure: Callable[[], tuple[str, float]]) -> None:
        self._measure = measure
        self._started = time.monotonic()
        self._line = ""

    def __enter__(self) -> None:
        with self._lock:
            self._open.append(self)
            if not (self._painter and self._painter.is_alive()):
                ProgressBar._painter = painter = threading.Thread(target=self._paint, daemon=True)
                painter.start()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._open.remove(self)
            if self._line:
                print(f"\r{' ' * len(self._line)}\r", end="", file=sys.stderr, flush=True)

    @classmethod
    def _paint(cls) -> None:
        while True:
            time.sleep(POLL_S)
            with cls._lock:
                if not cls._open:
                    cls._painter = None
                    return
                oldest = cls._open[0]
            with contextlib.suppress(SluiceError):  # the work itself will report it
                oldest._draw()

    def _draw(self) -> None:
        if (elapsed_s := time.monotonic() - self._started) < DELAY_S:
            return
        state, share = self._measure()
        bar = "#" * round(WIDTH * min(share, 1))
        with self._lock:
            if self in self._open:
                self._line = f"{state:10}[{bar:{WIDTH}}] {min(share, 1):4.0%} {elapsed_s:4.0f} s"
                print(f"\r{self._line}", end="", file=sys.stderr, flush=True)
