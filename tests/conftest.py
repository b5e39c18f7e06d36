"""Options and fixtures of every Python test. Write options as `--name=value`.

`server`         a server without data, shared between tests: leave no table behind in it
`start_server`   `start_server("--data", folder, env={...})`: a server for this test alone
`shared_server`  the same, but kept for later tests that ask for the same flags
`shared_data`    the folder of other people's files; the test is skipped without it
`effort`         `effort.seeds(n)` and `effort.rows(n)` scale a test by --seeds and --scale
`seed`           one test for each seed of `@pytest.mark.seeds(n)`

A test fails if a server that it used died, a sanitizer spoke, or a plan left memory behind.
"""

import contextlib
import math
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ROOT, Server, Setup

SHARED_SERVERS_KEPT = 3

# The servers that tests start check every plan after each of the optimiser's passes.
os.environ.setdefault("SLUICE_VERIFY_PLANS", "1")


@dataclass(frozen=True)
class Effort:
    seed_factor: float
    first_seed: int
    scale: float

    def seeds(self, usual: int) -> range:
        return range(self.first_seed, self.first_seed + math.ceil(usual * self.seed_factor))

    def rows(self, usual: int) -> int:
        return math.ceil(usual * self.scale)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("sluice").addoption
    add("--sluice", type=Path, default=ROOT / "build/sluice", help="the server's binary")
    add("--backend", help="the server's --backend")
    add("--tier", help="the `tier` put into each plan's options")
    add("--server-flags", default="", help="more flags, such as '--device-memory 2GiB'")
    add("--wrapper", default="", help="a command to run the server under: compute-sanitizer")
    add("--shared-data", type=Path, help="the folder that holds adl/ and parquet/")
    add("--seeds", type=float, default=1, help="multiplies the number of random seeds")
    add("--first-seed", type=int, default=0, help="the seed to count from")
    add("--scale", type=float, default=1, help="multiplies the rows of larger tables")
    add("--shard", default="1/1", help="K/N runs every Nth test, from the Kth on")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "seeds(n): runs with n values of `seed`, times --seeds")
    config.addinivalue_line("markers", "large: needs a million rows; skipped below --scale=1")


def _effort(config: pytest.Config) -> Effort:
    return Effort(config.option.seeds, config.option.first_seed, config.option.scale)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("seeds"):
        metafunc.parametrize("seed", _effort(metafunc.config).seeds(*marker.args))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    first, step = map(int, config.option.shard.split("/"))
    config.hook.pytest_deselected(items=[x for n, x in enumerate(items) if n % step != first - 1])
    items[:] = items[first - 1 :: step]
    for item in items:
        if config.option.scale < 1 and item.get_closest_marker("large"):
            item.add_marker(pytest.mark.skip(reason="needs --scale=1 or more"))


@pytest.fixture(scope="session")
def effort(pytestconfig: pytest.Config) -> Effort:
    return _effort(pytestconfig)


@pytest.fixture(scope="session")
def sluice_setup(pytestconfig: pytest.Config) -> Setup:
    option = pytestconfig.option
    backend = ["--backend", option.backend] if option.backend else []
    return Setup(
        binary=option.sluice.resolve(),
        flags=[*backend, *shlex.split(option.server_flags)],
        wrapper=shlex.split(option.wrapper),
        options={"tier": option.tier} if option.tier else {},
    )


@pytest.fixture(scope="session")
def shared_data(pytestconfig: pytest.Config) -> Path:
    if not pytestconfig.option.shared_data:
        pytest.skip("needs --shared-data")
    return Path(pytestconfig.option.shared_data).resolve()


@pytest.fixture
def start_server(sluice_setup: Setup) -> Iterator[Callable[..., Server]]:
    with contextlib.ExitStack() as stack:

        def start(*flags: object, env: Mapping[str, str] | None = None) -> Server:
            started = Server(sluice_setup, *flags, env=env)
            stack.callback(started.finish)
            return started

        yield start


@pytest.fixture(scope="session")
def kept_servers() -> Iterator[dict[tuple[object, ...], Server]]:
    """The shared servers by their flags, least recently used first."""
    kept: dict[tuple[object, ...], Server] = {}
    yield kept
    with contextlib.ExitStack() as stack:
        for each in kept.values():
            stack.callback(each.finish)


@pytest.fixture
def shared_server(
    sluice_setup: Setup, kept_servers: dict[tuple[object, ...], Server]
) -> Iterator[Callable[..., Server]]:
    def check(flags: tuple[object, ...]) -> None:
        try:
            kept_servers[flags].check()
        except Exception:
            # The next test gets a new server, so that one fault fails one test.
            kept_servers.pop(flags).close()
            raise

    with contextlib.ExitStack() as stack:
        used: set[tuple[object, ...]] = set()

        def get(*flags: object) -> Server:
            found = kept_servers.pop(flags, None)
            kept_servers[flags] = found or Server(sluice_setup, *flags)
            if flags not in used:
                used.add(flags)
                stack.callback(check, flags)
            return kept_servers[flags]

        yield get
    while len(kept_servers) > SHARED_SERVERS_KEPT:
        kept_servers.pop(next(iter(kept_servers))).finish()


@pytest.fixture
def server(shared_server: Callable[..., Server]) -> Iterator[Server]:
    shared = shared_server()
    before = shared.get("/tables").json
    yield shared
    assert shared.get("/tables").json == before, "The test left a table on a shared server."
