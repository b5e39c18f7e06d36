"""Starts real servers, talks to them and compares their replies, for the tests and benchmarks.

Tests get a `Server` from the fixtures in conftest.py, and import the rest as `from harness import`.
JSON numbers with a fraction or exponent are read as `Decimal`, so that no digit is lost.
"""

import contextlib
import http.client
import json
import math
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

Plan = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 60
REPLY_TIMEOUT_S = 300
RELEASE_TIMEOUT_S = 5
# By the end of this run, a column that streams to a GPU has its pages locked.
RUNS_UNTIL_LOCKED = 9

_LISTENING = re.compile(r"^listening on (https?://(.+):(\d+))\n", re.MULTILINE)
_SANITIZER = re.compile(
    r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: "
    r"|^========= (Invalid|Uninitialized|Error|Warning|Barrier|Program hit|ERROR SUMMARY: [1-9])",
    re.MULTILINE,
)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @cached_property
    def json(self) -> Any:
        return json.loads(self.body, parse_float=Decimal)

    def ok(self) -> Self:
        """This reply, which must be a success."""
        assert 200 <= self.status < 300, f"{self.status} {self.body[:2000]!r}"
        return self

    def problem(self, status: int, code: str) -> Any:
        """The body, which must be the problem of this status and code."""
        assert self.status == status, f"{self.status} {self.body[:2000]!r}"
        assert self.headers.get_content_type() == "application/problem+json"
        assert (self.json["status"], self.json["code"]) == (status, code), self.text[:2000]
        return self.json


class Client:
    """Keeps one connection alive for each thread that calls it, and never uses a proxy.

    `options` go into every plan that `plan`, `rows`, `arrow` and `explain` send, under the plan's
    own. `headers` go into every request.
    """

    def __init__(self, host: str, port: int, options: Mapping[str, Any] | None = None) -> None:
        self.host, self.port = host, port
        self.options = dict(options or {})
        self.headers: dict[str, str] = {}
        self._connections: dict[int, http.client.HTTPConnection] = {}

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """`body` is bytes, text, a `Path` to send, or a value to send as JSON."""
        if isinstance(body, Path):
            body = body.read_bytes()
        elif isinstance(body, str):
            body = body.encode()
        elif body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection = self._connection()
        try:
            connection.request(method, path, body, self.headers | dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except BaseException:
            connection.close()
            raise

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("GET", path, None, headers)

    def put(self, path: str, body: Any, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("PUT", path, body, headers)

    def post(self, path: str, body: Any, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("POST", path, body, headers)

    def delete(self, path: str, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("DELETE", path, None, headers)

    def plan(self, plan: Plan, **options: Any) -> Reply:
        """The reply to a plan, whatever its status."""
        return self.post("/plan", self.with_options(plan, **options))

    def rows(self, plan: Plan, **options: Any) -> Any:
        """The rows of a plan that must succeed."""
        return self.plan(plan, **options).ok().json["rows"]

    def arrow(self, plan: Plan, **options: Any) -> pa.Table:
        """The result of a plan that must succeed, fetched as Arrow."""
        reply = self.post("/plan?format=arrow", self.with_options(plan, **options)).ok()
        table = pa.ipc.open_stream(reply.body).read_all()
        table.validate(full=True)
        return table

    def explain(self, plan: Plan, **options: Any) -> Any:
        return self.post("/explain", self.with_options(plan, **options)).ok().json

    def with_options(self, plan: Plan, **options: Any) -> Plan:
        # A malformed plan goes as it is: the test is about the server's complaint.
        if not isinstance(plan, dict) or not isinstance(plan.get("options", {}), dict):
            return plan
        merged = self.options | plan.get("options", {}) | options
        return plan | {"options": merged} if merged else plan

    def disconnect(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def _connection(self) -> http.client.HTTPConnection:
        connection = self._connections.setdefault(
            threading.get_ident(),
            http.client.HTTPConnection(self.host, self.port, timeout=REPLY_TIMEOUT_S),
        )
        if isinstance(connection.sock, socket.socket):
            # An idle connection is readable only once the server has closed it.
            poll = select.poll()
            poll.register(connection.sock, select.POLLIN)
            if poll.poll(0):
                connection.close()
        return connection


@dataclass(frozen=True)
class Setup:
    """How every server of one run is started and asked."""

    binary: Path = ROOT / "build/sluice"
    flags: Sequence[str] = ()
    wrapper: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def command(self, *flags: object) -> list[str]:
        """`flags` are names and values in turn; a later one replaces an earlier of its name."""
        words = [str(word) for word in (*self.flags, *flags)]
        merged = dict(zip(words[::2], words[1::2], strict=True))
        return [*self.wrapper, str(self.binary), *(w for pair in merged.items() for w in pair)]


class Server(Client):
    """A server on a free port, with a temporary store unless `flags` name one, and its client."""

    def __init__(self, setup: Setup, *flags: object, env: Mapping[str, str] | None = None) -> None:
        super().__init__("", 0, setup.options)
        self._folder = tempfile.TemporaryDirectory(prefix="sluice-")
        self._stdout, self._stderr = (Path(self._folder.name, n) for n in ("stdout", "stderr"))
        self._wrapped = bool(setup.wrapper)
        self._ended_on_purpose = False
        self._log_checked = 0
        store = Path(self._folder.name, "store")
        command = setup.command("--listen", "127.0.0.1:0", "--store", store, *flags)
        self.store = Path(command[command.index("--store") + 1])
        with self._stdout.open("ab") as stdout, self._stderr.open("ab") as stderr:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                # A wrapper such as compute-sanitizer reports on stdout.
                stdout=stderr if self._wrapped else stdout,
                stderr=stderr,
                env=os.environ | dict(env or {}),
                start_new_session=self._wrapped,
            )
        found = self._wait_until_listening()
        self.url, self.host, self.port = found[1], found[2].strip("[]"), int(found[3])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def log(self) -> str:
        """All that the server has written to stderr."""
        return self._stderr.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        """Sends SIGTERM, and requires a clean exit."""
        if self._ended_on_purpose or not self.running:
            return
        self.disconnect()
        self._signal(signal.SIGTERM)
        status = self.wait()
        assert status == 0 or self._wrapped, f"exit status {status}:\n{self.log[-6000:]}"

    def kill(self) -> None:
        """Ends the server as a crash would."""
        self._signal(signal.SIGKILL)
        self.wait()

    def wait(self) -> int:
        """The exit status of a server that is meant to end."""
        self._ended_on_purpose = True
        return self.process.wait(STOP_TIMEOUT_S)

    def check(self) -> None:
        """Fails if the server died, a sanitizer spoke, or a finished plan still holds memory."""
        left: list[Any] = []
        if self.running and self.url.startswith("http:"):
            try:
                left = self._plan_allocations_left()
            except OSError:
                self.process.wait(STOP_TIMEOUT_S)
        log = self.log
        news, self._log_checked = log[self._log_checked :], len(log)
        if found := _SANITIZER.search(news):
            start = max(0, found.start() - 200)
            raise AssertionError(f"a sanitizer spoke:\n{news[start : start + 6000]}")
        assert self.running or self._ended_on_purpose, (
            f"the server died with status {self.process.returncode}:\n{log[-6000:]}"
        )
        assert not left, f"plans that have ended still hold {left}"

    def finish(self) -> None:
        """Checks the server, stops it, checks its last words, and removes its files."""
        with self:
            self.check()
            self.stop()
            self.check()

    def close(self) -> None:
        """Ends the server without any check, and removes its files."""
        self.disconnect()
        self.kill()
        self._folder.cleanup()

    def _signal(self, number: int) -> None:
        if not self._wrapped:
            self.process.send_signal(number)
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def _wait_until_listening(self) -> re.Match[str]:
        deadline = time.monotonic() + START_TIMEOUT_S
        output = self._stderr if self._wrapped else self._stdout
        while not (found := _LISTENING.search(output.read_text(errors="replace"))):
            if not self.running or time.monotonic() > deadline:
                message = f"the server did not start (status {self.process.poll()}):\n{self.log}"
                self.close()
                raise RuntimeError(message)
            time.sleep(0.005)
        return found

    def _plan_allocations_left(self) -> list[Any]:
        # A plan may let go of its memory just after the last byte of its reply.
        deadline = time.monotonic() + RELEASE_TIMEOUT_S
        while True:
            reply = self.get("/memory")
            if reply.status == http.HTTPStatus.UNAUTHORIZED:
                return []
            held = reply.ok().json["allocations"] + reply.json["host"]["allocations"]
            left = [entry for entry in held if entry["owner"].startswith("plan")]
            if not left or time.monotonic() > deadline:
                return left
            time.sleep(0.02)


def wait_until(condition: Callable[[], object], patience_s: float) -> None:
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def same(got: Any, want: Any, tolerance: float = 0) -> bool:
    """Whether two JSON values agree. Unlike `==`, true is not 1."""
    if isinstance(want, list):
        return (
            isinstance(got, list)
            and len(got) == len(want)
            and all(same(g, w, tolerance) for g, w in zip(got, want, strict=True))
        )
    if isinstance(want, dict):
        return (
            isinstance(got, dict)
            and got.keys() == want.keys()
            and all(same(got[key], want[key], tolerance) for key in want)
        )
    if isinstance(want, bool) or isinstance(got, bool):
        return got is want
    if isinstance(got, int | float | Decimal) and isinstance(want, int | float | Decimal):
        if tolerance:
            return math.isclose(got, want, rel_tol=tolerance)
        return Decimal(str(got)) == Decimal(str(want))
    return bool(got == want)


def assert_rows(body: Any, want: Iterable[Sequence[Any]], tolerance: float = 1e-9) -> None:
    """Compares a reply's JSON with `want`, in order: floats to `tolerance`, all else exactly."""
    got, expected = body["rows"], [list(row) for row in want]
    tolerances = [tolerance if "float" in column["type"] else 0 for column in body["columns"]]
    assert len(got) == len(expected), f"{len(got)} rows, expected {len(expected)}: {got[:10]}"
    for number, (row, wanted) in enumerate(zip(got, expected, strict=True)):
        agree = len(row) == len(wanted) and all(map(same, row, wanted, tolerances))
        assert agree, f"row {number} is {row}, expected {wanted}"


def sequence(length: int, base: Any = 0, step: Any = 1, kind: str = "int64") -> dict[str, Any]:
    """An inline column that takes no memory, however long it is."""
    return {"encoding": "sequence", "type": kind, "length": length, "base": base, "step": step}


def load_plan(name: str) -> Plan:
    """A plan of tests/plans, such as `tpch/q06`."""
    plan: Plan = json.loads((ROOT / "tests/plans" / f"{name}.json").read_text())
    return plan
