"""Plans whose rows are several times the host's budget, and so pass through the store's disk."""

import hashlib
import json
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from harness import sequence, wait_until

ROWS = 600_000
HOST_BYTES = 12 * 2**20
SMALL = ("--device-memory", "4MiB", "--host-memory", HOST_BYTES, "--threads", 2)
PATIENCE_S = 60
# Columns that cost the server nothing, and come out as 40 bytes a row that do not compress.
KEY = "x * 2654435761 % 1000003 as k"
WIDE = [f"sqrt(x + {n}) as r{n}" for n in range(4)]
X = np.arange(ROWS)
K = X * 2654435761 % 1000003


def rows_of(*steps, length=ROWS):
    first = {"select": ["x", KEY, *WIDE]}
    return {"from": {"columns": {"x": sequence(length)}}, "steps": [first, *steps]}


SORTED = rows_of({"sort": ["k"]})


def spill_files(server):
    """The server's open files that lie in its store's scratch folder."""
    found = []
    for link in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(link).startswith(f"{server.store}/scratch/"):
                found.append(link)
    return found


def assert_nothing_is_left(server):
    wait_until(lambda: not spill_files(server), PATIENCE_S)
    assert server.get("/memory").json["disk"]["in_use_bytes"] == 0
    assert not list((server.store / "scratch").iterdir())


def start_reading(server, plan):
    """Posts a plan, and reads no more than the reply's status."""
    body = json.dumps(server.with_options(plan)).encode()
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect((server.host, server.port))
    head = "POST /plan HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    assert connection.recv(12).endswith(b"200")
    return connection


def through_the_disk(start_server, plan):
    server = start_server(*SMALL)
    table = server.arrow(plan)
    memory = server.get("/memory").json
    assert memory["host"]["peak_bytes"] <= HOST_BYTES < memory["disk"]["peak_bytes"]
    assert_nothing_is_left(server)
    return {name: table[name].to_numpy() for name in table.column_names}


def test_sort(start_server):
    got = through_the_disk(start_server, SORTED)
    assert (got["x"] == np.argsort(K)).all()
    assert (got["r3"] == np.sqrt(got["x"] + 3)).all()


def test_join(start_server):
    right = rows_of({"select": ["k as other", "x as y", "r0 + r1 as s", "r2 * r3 as p"]})
    got = through_the_disk(start_server, rows_of({"join": right, "on": "k = other"}))
    assert (np.sort(got["x"]) == X).all()
    assert (got["x"] == got["y"]).all()
    assert (got["p"] == got["r2"] * got["r3"]).all()


def test_grouping(start_server):
    values = [f"max(r{n}) as r{n}" for n in range(4)]
    got = through_the_disk(
        start_server, rows_of({"aggregate": [*values, "min(x) as x"], "by": ["k"]})
    )
    assert (np.sort(got["x"]) == X).all()
    assert (got["k"] == K[got["x"]]).all()


def test_rows_that_are_in_order_already(start_server):
    got = through_the_disk(start_server, rows_of({"sort": ["r0"]}, length=3 * ROWS))
    assert (got["x"] == np.arange(3 * ROWS)).all()


def test_rows_of_many_parts_are_written_once(start_server):
    length = 4 * ROWS
    server = start_server(*SMALL)
    x = server.arrow(rows_of({"sort": ["k"]}, length=length))["x"].to_numpy()
    assert (x == np.argsort(np.arange(length) * 2654435761 % 1000003, kind="stable")).all()
    # The result counts as spilled too.
    spilled = re.search(r"spilled_bytes_total (\d+)", server.get("/metrics").text)
    assert int(spilled[1]) < 2.2 * 48 * length


EVERY_FORM = f"""select x, {KEY}, 7 as same, x % 3 = 0 as flag, (x % 200 - 100)::tinyint as tiny,
    (x * 77 % 65536)::usmallint as small, (x * 7919 % 4294967296)::uinteger as unsigned,
    [-9223372036854775807 - 1, 9223372036854775807, 0][x % 3 + 1] as ends,
    (x - 70000)::hugeint * 18446744073709551557 as huge, (x / 7 - 99)::float as single,
    case when x % 5 > 0 then sqrt(x) end as real, case when x > 140000 then x end as late,
    case when x % 7 > 0 then repeat('é', x % 40) end as text, '' as empty, null as nil,
    case when x % 11 > 0 then [[x, null], [], null][:x % 4] end as lists,
    case when x % 13 > 0 then {{'n': x, 'words': [x::text][:x % 2]}} end as pair
    from range(300000) t(x)"""


@pytest.mark.parametrize(
    "sql",
    [
        "select * from t order by k",
        "select * from t order by k limit 150000",
        "select *, rank() over (partition by greatest(k, 300000) order by x) from t order by x",
    ],
)
def test_packed_rows_keep_their_values(start_server, sql):
    """So many columns in so many parts are too few rows of each for a segment."""
    plan = {"sql": f"with t as ({EVERY_FORM}) {sql}"}
    server = start_server("--device-memory", "16MiB", *SMALL[2:])
    assert server.arrow(plan).equals(start_server().arrow(plan))
    assert_nothing_is_left(server)


def test_long_sort_keys(start_server):
    sql = "select x, repeat(md5(x::text), 300) as s from range(9000) t(x) order by s"
    want = sorted(range(9000), key=lambda x: hashlib.md5(b"%d" % x).hexdigest())
    assert start_server(*SMALL).arrow({"sql": sql})["x"].to_pylist() == want


def test_the_rows_of_a_recursion(start_server):
    sql = f"""with recursive t(r, n) as (select sqrt(x), 0 from range({ROWS}) s(x)
              union all select r + 1, n + 1 from t where n < 3) select sum(n) as n, max(r) from t"""
    assert through_the_disk(start_server, {"sql": sql})["n"] == [6 * ROWS]


def test_a_result_that_fits_the_device_but_not_the_host(start_server):
    few = {"columns": {"m": [0, 1, 2]}}
    got = through_the_disk(start_server, rows_of({"join": few, "on": "x % 3 = m"}))
    assert (np.sort(got["x"]) == X).all()
    assert (got["r1"] == np.sqrt(got["x"] + 1)).all()


def test_several_at_once(start_server):
    server = start_server(*SMALL)
    plan = rows_of({"sort": ["k"]}, length=ROWS // 4)
    with ThreadPoolExecutor(8) as clients:
        for table in clients.map(server.arrow, [plan] * 8):
            assert (table["x"].to_numpy() == np.argsort(K[: ROWS // 4])).all()


def test_the_report_names_the_tier_that_ran_out(start_server):
    for size, tier in [("2MiB", "disk"), ("0", "host")]:
        server = start_server(*SMALL, "--spill-size", size)
        report = server.plan(SORTED).problem(507, "out_of_memory")
        assert report["memory"] == tier
        assert ("--spill-size" if tier == "disk" else "--host-memory") in report["detail"]
        assert report["tiers"].keys() == {"device", "host", "disk"}
        assert report["tiers"][tier]["in_use_bytes"] == report["in_use_bytes"]
        for held in report["tiers"].values():
            assert sum(entry["size_bytes"] for entry in held["allocations"]) == held["in_use_bytes"]
        assert_nothing_is_left(server)


# The longer one has so many parts that their rows are packed.
LENGTHS = pytest.mark.parametrize("length", [ROWS, 4 * ROWS])


@LENGTHS
@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_a_result_streams_and_leaves_no_file(start_server, how, length):
    server = start_server(*SMALL)
    with start_reading(server, rows_of({"sort": ["k"]}, length=length) | {"options": {"id": "it"}}):
        assert spill_files(server)
        # The later ranges have yet to be sorted, so the result is not held beside them.
        held = server.get("/memory").json["disk"]
        assert 0 < held["peak_bytes"] < length * 48
        if how == "kill":
            server.kill()
            assert not list((server.store / "scratch").iterdir())
        else:
            server.delete("/plans/it").ok()
            assert_nothing_is_left(server)


@LENGTHS
def test_the_file_shrinks_as_parts_finish(start_server, length):
    server = start_server(*SMALL)

    def disk(key):
        return server.get("/memory").json["disk"][key]

    with start_reading(server, rows_of({"sort": ["k"]}, length=length)) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**20)
        while disk("in_use_bytes") > 0.9 * disk("peak_bytes"):
            connection.recv(2**20, socket.MSG_WAITALL)
        assert spill_files(server)[0].stat().st_blocks * 512 < 0.95 * disk("peak_bytes")


@LENGTHS
def test_damaged_rows_end_the_reply(start_server, length):
    server = start_server(*SMALL)
    with start_reading(server, rows_of({"sort": ["k"]}, length=length)) as connection:
        with spill_files(server)[0].open("r+b") as file:
            size_bytes = file.seek(0, os.SEEK_END)
            file.seek(size_bytes - 2**20)
            file.write(b"\xff" * 2**20)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**20)
        end = b""
        while piece := connection.recv(2**20):
            end = (end + piece)[-5:]
    assert not end.endswith(b"0\r\n\r\n")
    assert "damaged" in server.log
