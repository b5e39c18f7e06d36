"""Each stated limit, at it and just past it, on a server with a cap on memory and on time.

Those of JSON bodies, uploads, connections and sockets are in test_http.py, and that of names in
test_tables.py.
"""

import contextlib
import json
import resource
import selectors
import socket
import time

import pyarrow as pa
import pytest
from harness import sequence
from table_files import parquet

ONE = {"columns": {"x": [1]}}
COUNT = {"aggregate": ["count(*) as n"]}
TIMEOUT_MS = 120_000


@pytest.fixture
def server(shared_server):
    return shared_server("--host-memory", "2GiB", "--device-memory", "512MiB")


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def of_array(array, *steps):
    return {"from": {"columns": {"x": array}}, "steps": list(steps)}


def select(*expressions):
    return {"from": ONE, "steps": [{"select": list(expressions)}]}


def slices(depth):
    def wrap(child):
        return {"encoding": "slice", "child": child, "start": 0, "stop": 1}

    return of_array(nested(depth - 1, wrap, sequence(1)))


def list_type(depth):
    name = nested(depth - 1, "list<{}>".format, "int8")
    return of_array({"type": name, "values": [None]})


def histogram(bins):
    return {"from": ONE, "steps": [{"histogram": "x", "bins": bins, "range": [0, 2]}, COUNT]}


def members(nodes):
    # Besides the members, the nodes are `x` and `in`.
    return select(f"x in ({','.join('1' * (nodes - 2))}) as y")


# The limit, a plan of a given size, and how the refusal writes the limit.
PLANS = {
    "depth of an expression": (1000, lambda n: select("x" + " + 1" * n + " as y"), "1000"),
    "depth of encodings": (64, slices, "64"),
    "depth of a type": (64, list_type, "64"),
    "steps": (10_000, lambda n: {"from": ONE, "steps": [{"filter": "x > 0"}] * n}, "10000"),
    "expression nodes": (10**6, members, "1 million"),
    "columns of a step": (16384, lambda n: select(*(f"x as c{i}" for i in range(n))), "16384"),
    "inline columns": (
        16384,
        lambda n: {"from": {"columns": {f"c{i}": [i] for i in range(n)}}},
        "16384",
    ),
    "bins": (10**7, histogram, "10 million"),
    "rows of an inline array": (2**40, lambda n: of_array(sequence(n), {"limit": 1}), "2^40"),
}


@pytest.mark.parametrize("name", PLANS)
def test_limits_of_a_plan(server, name):
    limit, make, mention = PLANS[name]
    server.plan(make(limit), timeout_ms=TIMEOUT_MS).ok()
    problem = server.plan(make(limit + 1), timeout_ms=TIMEOUT_MS).problem(413, "limit_exceeded")
    assert mention in problem["detail"].replace(",", "")


def test_depth_of_views(start_server):
    server = start_server()
    server.put("/views/v1", {"from": ONE}).ok()
    for depth in range(2, 65):
        server.put(f"/views/v{depth}", {"from": f"v{depth - 1}"}).ok()
    assert server.rows({"from": "v64"}) == [[1]]
    problem = server.put("/views/v65", {"from": "v64"}).problem(413, "limit_exceeded")
    assert "64" in problem["detail"]


@pytest.mark.parametrize("container", ["list", "struct"])
def test_depth_of_a_files_types(server, container):
    def body(depth):
        wrap = pa.list_ if container == "list" else lambda kind: pa.struct({"a": kind})
        return parquet({"x": pa.nulls(1, nested(depth - 1, wrap, pa.int8()))})

    server.put("/tables/t", body(64)).ok()
    assert server.rows({"from": "t"}) == [[None]]
    server.delete("/tables/t").ok()
    assert "64" in server.put("/tables/t", body(65)).problem(413, "limit_exceeded")["detail"]


@pytest.mark.large
def test_queued_plans(start_server):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = start_server("--threads", 1)
    endless = of_array(sequence(2**40), {"aggregate": ["sum(sin(x)) as s"]})
    body = json.dumps(server.with_options(endless)).encode()
    head = f"POST /plan HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    count = 1100
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as answered:
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection((server.host, server.port)))
            connection.sendall(head + body)
            answered.register(connection, selectors.EVENT_READ)
        plans, deadline = [], time.monotonic() + TIMEOUT_MS / 1000
        while len(plans) + len(answered.select(0)) != count:
            assert time.monotonic() < deadline
            time.sleep(0.05)
            plans = server.get("/plans").ok().json["plans"]
        assert sum(plan["state"] == "queued" for plan in plans) == 1024
        for key, _ in answered.select(0):
            assert key.fileobj.recv(12) == b"HTTP/1.1 503"
        reply = server.plan(endless)
        assert "1024" in reply.problem(503, "busy")["detail"].replace(",", "")
        assert reply.headers["Retry-After"]
        server.get("/health").ok()
