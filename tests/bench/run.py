"""One run of the benchmarks: its settings, its servers, and how a query is warmed and timed."""

import argparse
import contextlib
import functools
import itertools
import json
import os
import re
import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from harness import Plan, Server, Setup

from bench import wire
from bench.report import Report

MIB = 2**20
MOST_RESTARTS = 2
MOST_REPEATS = 5000
SLOW_S = 1.0


@dataclass
class Timing:
    times_s: list[float]
    stats: list[dict[str, Any]]

    @property
    def median_ms(self) -> float:
        return statistics.median(self.times_s) * 1e3

    def stat(self, key: str) -> Any:
        return statistics.median_high(stats[key] for stats in self.stats)


def percentile(values: Sequence[float], fraction: float) -> float:
    return sorted(values)[int(fraction * len(values))]


class Run:
    def __init__(self, settings: argparse.Namespace) -> None:
        self.settings, self.report = settings, Report(settings.json)
        # The process that makes the next suite's data while this one does untimed work.
        self.background: subprocess.Popen[bytes] | None = None

    def wants(self, name: str) -> bool:
        return bool(re.search(self.settings.only, name))

    def checks(self, name: str) -> bool:
        return not self.settings.no_check and bool(re.search(self.settings.check_only, name))

    @contextlib.contextmanager
    def quiet(self) -> Iterator[None]:
        """Holds the background work still."""
        self.signal_background(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_background(signal.SIGCONT)

    def signal_background(self, number: int) -> None:
        if self.background and self.background.poll() is None:
            os.killpg(self.background.pid, number)

    @contextlib.contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Reports a failure, and lets the run go on."""
        try:
            yield
        except Exception as error:
            self.report.failure(name, f"{type(error).__name__}: {error}")

    def time_peer(self, work: Callable[[int], Any]) -> tuple[float, Any]:
        """The median milliseconds of `work(variant)` after a first call, and that call's result.

        The peer repeats for as long as the server does. Only a slow first call is not repeated.
        """
        times_s: list[float] = []
        with self.quiet():
            while len(times_s) < 6 and sum(times_s[1:]) < self.settings.seconds:
                if times_s and times_s[0] > SLOW_S:
                    break
                start = time.perf_counter()
                result = work(len(times_s))
                times_s.append(time.perf_counter() - start)
                if len(times_s) == 1:
                    first = result
        return statistics.median(times_s[1:] or times_s) * 1e3, first


class Subject:
    """The server under test. It is started again if it dies."""

    def __init__(self, run: Run, folder: Path, *flags: object) -> None:
        self.run, settings = run, run.settings
        common = ["--backend", settings.backend, "--threads", str(settings.threads)]
        setup = Setup(
            settings.sluice,
            common + shlex.split(settings.server_flags),
            shlex.split(settings.wrapper),
        )
        self._start = functools.partial(Server, setup, "--data", folder, *flags)
        self._restarts = 0
        self.on_a_budget = "--device-memory" in flags
        self.server = self._start()
        self.backend: str = self.get("/health")["backend"]
        self.tiers: list[str] = settings.tiers.split(",") if self.backend != "cpu" else ["auto"]
        self.timeout_s: int = settings.timeout + 5

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.server.close()

    @property
    def address(self) -> wire.Address:
        if not self.server.running and self._restarts < MOST_RESTARTS:
            status = self.server.process.returncode
            self.run.report.failure("server", f"died with {status}: {self.server.log[-280:]}")
            self._restarts += 1
            self.server.close()
            self.server = self._start()
        return self.server.host, self.server.port

    def connect(self) -> wire.Connection:
        return wire.Connection(self.address, self.timeout_s)

    def get(self, path: str) -> Any:
        return self.server.get(path).ok().json

    def request(self, plan: Plan, path: str = "/plan", **options: Any) -> bytes:
        usual = {"tier": self.tiers[0], "timeout_ms": self.run.settings.timeout * 1000}
        return wire.encode(path, plan | {"options": usual | self.run.settings.options | options})

    def arrow(self, plan: Plan, **options: Any) -> pa.Table:
        with self.connect() as connection:
            body = connection.ask(self.request(plan, "/plan?format=arrow", **options))
        return pa.ipc.open_stream(body).read_all()

    def resident_mib(self, key: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.server.process.pid}/status").read_text()
        return int(status.partition(f"{key}:")[2].split()[0]) / 1024

    def encoded_bytes(self, table: str, plan: Plan) -> int:
        """The size of the loaded columns of `table` that `plan` names."""
        words = set(re.findall(r"\w+", json.dumps(plan)))
        columns = self.get(f"/tables/{table}")["columns"]
        return sum(each.get("size_bytes", 0) for each in columns if each["name"] in words)

    def warm_up(self, plans: Sequence[Plan], **options: Any) -> None:
        """Loads columns and compiles kernels, many at once. A failure shows again when timed."""
        address = self.address

        def ask(plan: Plan) -> None:
            with contextlib.suppress(wire.Failure, OSError):
                with wire.Connection(address, self.timeout_s) as connection:
                    connection.ask(self.request(plan, **options), keep=False)

        with ThreadPoolExecutor(self.run.settings.warm_threads) as threads:
            list(threads.map(ask, plans))

    def time(self, plans: Sequence[Plan], **options: Any) -> Timing:
        """Times the plans in turn, so that the parameters change with each request."""
        return self.time_requests([self.request(plan, **options) for plan in plans])

    def time_requests(self, requests: Sequence[bytes]) -> Timing:
        times_s, bodies = [], []
        with self.connect() as connection:
            # Twice round: a plan seen again is captured. A slow one has little to gain from that.
            deadline = time.monotonic() + SLOW_S
            for request in [*requests, *requests]:
                if time.monotonic() < deadline:
                    connection.ask(request)
            with self.run.quiet():
                deadline = time.monotonic() + self.run.settings.seconds
                for request in itertools.islice(itertools.cycle(requests), MOST_REPEATS):
                    seconds, body = connection.time(request)
                    times_s.append(seconds)
                    bodies.append(body[-1000:])
                    if time.monotonic() > deadline and (len(times_s) >= 5 or seconds > SLOW_S / 5):
                        break
        return Timing(times_s, [stats_of(body) for body in bodies])


def stats_of(body: bytes) -> Any:
    """The `stats` that end a reply, without parsing its rows."""
    _, found, rest = body.rpartition(b'"stats":')
    return json.JSONDecoder().raw_decode(rest.decode().lstrip())[0] if found else {}
