"""Work that is larger than memory, beside DuckDB with as much memory in all."""

import http.client
import json
import shlex
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import duckdb
import numpy as np
import psutil
import pyarrow as pa
from oracle import tpch
from oracle.compare import sorted_difference

from bench.run import Run, Subject

MIB = 2**20
MOVED = {"moved_MiB": "to_device_bytes", "spill_MiB": "spilled_bytes", "disk_MiB": "to_disk_bytes"}
# Each result has a column `n`, whose sum is compared. For the sort, so is their order.
STEPS = {
    "sort": "select *, (l_extendedprice * 100)::bigint as n from lineitem order by l_extendedprice",
    "join": "select *, o_custkey as n from lineitem join orders on l_orderkey = o_orderkey",
    "grouping": "select l_comment, l_partkey, l_shipdate, sum(l_extendedprice), max(l_suppkey) as n"
    " from lineitem group by all",
    "window": "select *, rank() over (partition by l_partkey order by l_extendedprice) as n"
    " from lineitem",
    "running sum": "select *, sum(l_linenumber) over (order by l_extendedprice)::bigint % 1000 as n"
    " from lineitem",
}


def _limited_duckdb(run: Run, folder: Path, limit_mib: int) -> duckdb.DuckDBPyConnection:
    spills = str(Path(tempfile.gettempdir(), "sluice-bench-duckdb"))
    limits = {"threads": run.settings.threads, "memory_limit": f"{limit_mib}MiB"}
    database = duckdb.connect(config=limits | {"temp_directory": spills})
    database.execute("SET enable_progress_bar = false")
    for name in tpch.TABLES:
        database.read_parquet(str(folder / f"{name}.parquet")).create_view(name)
    return database


def _digest(batches: Iterable[pa.RecordBatch]) -> tuple[int, int, bool]:
    """The rows, the sum of `n`, and whether it never falls."""
    rows, total, last, rises = 0, 0, 0, True
    for batch in batches:
        values = batch["n"].to_numpy()
        rises = rises and bool((np.diff(values, prepend=last) >= 0).all())
        rows, total, last = rows + len(values), total + int(values.sum()), values[-1]
    return rows, total, rises


def _streamed(subject: Subject, sql: str) -> tuple[int, int, bool]:
    connection = http.client.HTTPConnection(*subject.address)
    plan = {"sql": sql, "options": {"timeout_ms": 600_000}}
    connection.request("POST", "/plan?format=arrow", json.dumps(plan))
    reply = connection.getresponse()
    if reply.status != http.HTTPStatus.OK:
        raise RuntimeError(reply.read(400))
    return _digest(pa.ipc.open_stream(reply))


def _timed(process: psutil.Process, work: Callable[[], object]) -> tuple[float, float, object]:
    """Its seconds, the process's CPU seconds, and its result."""
    start, start_cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    result = work()
    return time.perf_counter() - start, sum(process.cpu_times()[:2]) - start_cpu, result


def _compare(subject: Subject, database: duckdb.DuckDBPyConnection, name: str, sql: str) -> None:
    server = psutil.Process(subject.server.process.pid)
    seconds, cpu_s, got = _timed(server, lambda: _streamed(subject, sql))
    cells = {"s": seconds, "cpu_s": cpu_s, "peak_MiB": subject.resident_mib("VmHWM")}
    cells["disk_MiB"] = subject.get("/memory")["disk"]["peak_bytes"] / MIB
    try:
        cells["duckdb_s"], cells["duckdb_cpu_s"], want = _timed(
            psutil.Process(), lambda: _digest(database.execute(sql).to_arrow_reader(2**16))
        )
    except (duckdb.OutOfMemoryException, OSError):
        subject.run.report.row(name, cells)
        subject.run.report.facts(name, {"DuckDB": "out of memory, so unchecked"})
        return
    if got != want:
        raise ValueError(f"{got}, expected {want}")
    subject.run.report.row(name, cells)


def steps(run: Run, scale: float, folder: Path) -> None:
    """a sort, a join, a grouping and windows of all lineitem in 320 MiB; SIZE is the scale"""
    budgets = ("--device-memory", "128MiB", "--host-memory", "192MiB")
    with Subject(run, folder, *budgets, *shlex.split(run.settings.server_flags)) as subject:
        memory = subject.get("/memory")
        limit_bytes = memory["limit_bytes"] + memory["host"]["limit_bytes"]
        database = _limited_duckdb(run, folder, limit_bytes // MIB)
        # The columns are encoded once, and come from the store's cache afterwards.
        subject.arrow({"sql": "select max(columns(*)) from lineitem"}, timeout_ms=600_000)
        subject.arrow({"sql": "select max(columns(*)) from orders"}, timeout_ms=600_000)
        for name in filter(run.wants, STEPS):
            with run.attempt(name), run.quiet():
                _compare(subject, database, name, STEPS[name])


def _twice(
    subject: Subject, database: duckdb.DuckDBPyConnection, name: str, scale: float
) -> dict[str, float]:
    """Both engines start from the files. What moves is counted in our second run."""
    plan, sql = tpch.query(name, scale)
    request = subject.server.with_options({"sql": sql}, timeout_ms=subject.timeout_s * 1000)
    times, replies = [time.perf_counter()], []
    for _ in range(2):
        replies.append(subject.server.post("/plan?format=arrow", request).ok())
        times.append(time.perf_counter())
    want = database.execute(sql).to_arrow_table()
    times.append(time.perf_counter())
    for reply in replies:
        if found := sorted_difference(pa.ipc.open_stream(reply.body).read_all(), want, plan):
            raise ValueError(found)
    # A large reply has no stats.
    stats = json.loads(replies[-1].headers.get("Sluice-Stats", "{}"))
    cells = dict(zip(("first_s", "second_s", "duckdb_s"), np.diff(times).tolist(), strict=True))
    return cells | {cell: stats.get(key, 0) / MIB for cell, key in MOVED.items()}


def all_queries(run: Run, scale: float, folder: Path) -> None:
    """TPC-H with 1 GiB of device and 2 GiB of host memory for each 30 of SIZE, the scale factor"""
    device_mib = round(1024 * scale / 30)
    database = _limited_duckdb(run, folder, 3 * device_mib)
    flags = ("--device-memory", f"{device_mib}MiB", "--host-memory", f"{2 * device_mib}MiB")
    rows = []
    with Subject(run, folder, *flags) as subject:
        for name in filter(run.wants, tpch.QUERIES):
            with run.attempt(name), run.quiet():
                rows.append(_twice(subject, database, name, scale))
                run.report.row(name, rows[-1])
        total = {key: sum(row[key] for row in rows) for key in rows[0]}
        run.report.row("total", total)
        ratios = {each: total["duckdb_s"] / total[f"{each}_s"] for each in ("first", "second")}
        run.report.facts("DuckDB's time over ours", ratios)
        run.report.facts("server", {"peak MiB": subject.resident_mib("VmHWM")})
