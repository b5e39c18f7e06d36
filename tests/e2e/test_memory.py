"""Several plans on one small device: queueing, giving way, stopping, and readers that are slow."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import RUNS_UNTIL_LOCKED, sequence

ROWS = 400_000
PATIENCE_S = 60


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    columns = {"id": np.arange(ROWS), "key": random.integers(0, 2**40, ROWS)}
    return pa.table(columns | {"size": random.integers(0, 2**30, ROWS)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("memory")
    pq.write_table(table, folder / "t.parquet")
    return folder


@pytest.fixture
def small(start_server, folder):
    return start_server("--data", folder, "--device-memory", "2MiB")


def plan_of(*steps):
    return {"from": "t", "steps": list(steps)}


def numbers(name, length):
    return {"columns": {name: sequence(length)}}


def long_scan(server):
    """Streams the table, with work for each row that keeps this server busy for seconds."""

    def scan(work):
        return plan_of(
            {"join": numbers("n", work), "on": "(key + n) % 8 != 1"},
            {"join": numbers("m", work), "on": "(key + size) % (n + m + 2) = 1"},
            {"aggregate": ["count(*) as n"]},
        )

    def run_us(work):
        return server.plan(scan(work)).ok().json["stats"]["run_us"]

    work = 1
    while run_us(work) < 200_000 or run_us(work) < 200_000:
        work *= 2
    return scan(4 * work)


def wait_for(server, condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition(plans := server.get("/plans").json["plans"]):
        assert time.monotonic() < deadline, plans
        time.sleep(0.005)
    return plans


def send(server, plan):
    """Posts a plan, and reads nothing."""
    body = json.dumps(server.with_options(plan)).encode()
    connection = socket.create_connection((server.host, server.port))
    head = f"POST /plan HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_a_streamed_scan_is_right_before_and_after_its_pages_are_locked(small, table):
    plan = plan_of({"aggregate": ["sum(key) as k", "sum(size) as s"]})
    sums = [int(table[name].to_numpy().sum()) for name in ("key", "size")]
    for _ in range(RUNS_UNTIL_LOCKED + 1):
        answer = small.plan(plan).ok().json
        assert answer["rows"] == [sums]
        assert answer["stats"]["kernels"] > 3
        assert answer["stats"]["to_device_bytes"] > 0


@pytest.mark.large
def test_a_large_table_reaches_the_device_while_it_loads(start_server, tmp_path):
    """The last rows make the encoder write the earlier segments of `wider` and `name` again."""
    row = np.arange(2**23, dtype=np.int32)
    late = row >= len(row) - 1000
    columns = {"id": row, "steady": row * 7 % 1000, "wider": row % 200 + late * np.int32(200)}
    columns["name"] = pa.DictionaryArray.from_arrays((row % 2 + 1) * ~late, ["a", "b", "c"])
    (tmp_path / "data").mkdir()
    pq.write_table(pa.table(columns), tmp_path / "data/t.parquet", use_dictionary=["name"])
    sql = "select sum(steady), sum(wider), min(name), max(name) from t where id >= {} and id < {}"
    for _ in ("from the file", "from the cache"):
        server = start_server("--data", tmp_path / "data", "--store", tmp_path / "store")
        server.explain({"sql": sql.format(0, len(row))})
        missing_bytes = server.explain({"sql": "select sum(steady) from t"})["to_device_bytes"]
        assert missing_bytes == 0 or server.get("/health").json["backend"] == "cpu"
        for first, least in ((0, "b"), (len(row) - 2000, "a")):
            sums = [int(columns[name][first : first + 2000].sum()) for name in ("steady", "wider")]
            got = server.plan({"sql": sql.format(first, first + 2000)}).ok().json["rows"]
            assert got == [[*sums, least, "c"]]
        server.stop()


def test_mixed_clients(small, table):
    sizes, head = table["size"].to_numpy(), {"limit": 60_000}
    total = {"aggregate": ["sum(size) as total"]}
    twin = plan_of(head, {"select": ["key as other"]})
    work = [
        (plan_of({"filter": "key >= 0"}, total), sizes.sum()),
        (plan_of({"limit": 10}, total), sizes[:10].sum()),
        (
            plan_of(head, {"aggregate": ["max(size) as size"], "by": ["key"]}, total),
            sizes[:60_000].sum(),
        ),
        (plan_of(head, {"join": twin, "on": "key = other"}, total), sizes[:60_000].sum()),
        (
            plan_of(head, {"sort": ["size", "key", "id"]}, {"limit": 50_000}, total),
            np.sort(sizes[:60_000])[:50_000].sum(),
        ),
    ]

    def client(number):
        for turn in range(2):
            plan, want = work[(number + turn) % len(work)]
            priority = ["interactive", "normal", "batch"][number % 3]
            assert small.rows(plan, priority=priority) == [[want]]

    with ThreadPoolExecutor(64) as clients:
        list(clients.map(client, range(64)))
    assert small.get("/memory").json["peak_bytes"] <= 2 * 2**20


def test_scans_give_way_to_an_interactive_plan(small):
    scan = long_scan(small) | {"options": {"priority": "batch"}}
    scans = [send(small, scan) for _ in range(3)]
    plans = wait_for(small, lambda plans: sum(plan["total_rows"] == ROWS for plan in plans) == 3)
    unreserved = 2 * 2**20 - sum(plan["reserved_bytes"] for plan in plans)
    query = plan_of({"limit": 60_000}, {"aggregate": ["min(key + size) >= 0 as ok"]})
    assert small.explain(query)["peak_device_bytes"] > unreserved
    assert small.rows(query, priority="interactive") == [[True]]
    assert [plan["priority"] for plan in small.get("/plans").json["plans"]].count("batch") == 3
    wait_for(small, lambda plans: any(0 < plan["progress"] < 1 for plan in plans))
    for connection in scans:
        connection.close()


@pytest.mark.parametrize("how", ["delete", "leave", "timeout"])
def test_a_spilling_plan_stops(small, how):
    endless = {"from": numbers("x", 2**40), "steps": [{"sort": ["x % 7"]}]}
    options = {"id": "it", "timeout_ms": 300 if how == "timeout" else 600_000}
    with send(small, endless | {"options": options}) as connection:
        wait_for(small, lambda plans: plans)
        time.sleep(0.2)
        if how == "delete":
            small.delete("/plans/it").ok()
        if how == "leave":
            connection.close()
        else:
            assert connection.recv(12).endswith(b"409" if how == "delete" else b"504")
        wait_for(small, lambda plans: not plans)


@pytest.mark.parametrize("steps", [[], [{"sort": ["key"]}]])
def test_a_slow_reader_holds_no_device_memory(small, steps):
    with send(small, plan_of(*steps)) as connection:
        assert connection.recv(12).endswith(b"200")

        def holds_nothing(plans):
            held = small.get("/memory").json["allocations"]
            is_idle = [plan["reserved_bytes"] for plan in plans] == [0]
            return is_idle and all(entry["spillable"] for entry in held)

        wait_for(small, holds_nothing)


def test_another_process_has_taken_memory(start_server, sluice_setup, folder, table):
    if "emulated" not in sluice_setup.binary.name:
        pytest.skip("needs the test device")
    server = start_server(
        "--data", folder, "--device-memory", "64MiB", env={"SLUICE_TEST_DEVICE_BYTES": str(4 << 20)}
    )
    reply = server.plan(plan_of({"aggregate": ["count(distinct key) as n"]})).ok().json
    assert reply["rows"] == [[len(table["key"].unique())]]
    assert reply["stats"]["spilled_bytes"] > 0


def test_the_cpu_takes_both_budgets_from_one_total(start_server):
    def limits(*flags):
        memory = start_server("--backend", "cpu", *flags).get("/memory").json
        return memory["limit_bytes"], memory["host"]["limit_bytes"]

    assert sum(limits("--device-memory", "95%", "--host-memory", "256MiB")) == 256 * 2**20
    assert limits("--device-memory", "8MiB", "--host-memory", "32MiB") == (8 * 2**20, 32 * 2**20)
    machine_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert sum(limits("--device-memory", "95%")) <= 0.8 * machine_bytes


@pytest.mark.large
def test_the_process_stays_near_its_budgets(start_server, tmp_path, table):
    pq.write_table(table, tmp_path / "t.parquet")
    wide = pa.table({f"c{n}": np.arange(20) * n % 97 for n in range(16_000)})
    pq.write_table(wide, tmp_path / "wide.parquet")
    flags = ("--device-memory", "64MiB", "--host-memory", "256MiB", "--threads", 2)
    server = start_server("--backend", "cpu", "--data", tmp_path, *flags)
    assert server.arrow({"from": "wide", "steps": [{"limit": 5}]}) == wide[:5]
    sides = [{"union": plan_of({"filter": f"id % 30 = {n % 30}"})} for n in range(300)]
    assert server.arrow(plan_of(*sides, {"sort": ["key"]})).num_rows == 11 * ROWS
    peak_kib = Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak_kib) / 1024 < 320 + 128 + 2 * 16
