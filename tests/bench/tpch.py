"""The suites on TPC-H's data: two scans, the 22 queries, and both on a small device budget."""

import argparse
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
from harness import RUNS_UNTIL_LOCKED
from oracle import tpch

from bench.contest import Query, contest
from bench.run import MIB, Run, Subject, stats_of

SCANS = ["q01", "q06"]
Q1_COLUMNS = ["l_quantity", "l_extendedprice", "l_discount", "l_tax", "l_returnflag"]
Q1_COLUMNS += ["l_linestatus", "l_shipdate"]
LEAST_BUDGET_MIB = 8


def prepare(
    settings: argparse.Namespace, scale: float, tables: Sequence[str] = tpch.TABLES
) -> Path:
    folder: Path = settings.data / f"tpch-{scale:g}"
    tpch.generate(scale, folder, tables)
    return folder


def prepare_lineitem(settings: argparse.Namespace, scale: float) -> Path:
    return prepare(settings, scale, ["lineitem"])


def query(name: str, scale: float, variants: int = 3) -> Query:
    plans, sqls = zip(*(tpch.query(name, scale, n) for n in range(variants)), strict=True)
    return Query(name, plans, sqls)


def sql_query(name: str, scale: float, shuffled: bool = False) -> Query:
    sqls = query(name, scale).sqls
    if shuffled:
        sqls = [tpch.with_tables_shuffled(sql, seed) for seed, sql in enumerate(sqls)]
    return Query(name, [{"sql": sql} for sql in sqls], sqls)


def budget(size_mib: float) -> tuple[str, str]:
    return "--device-memory", f"{max(round(size_mib), LEAST_BUDGET_MIB)}MiB"


def _pyarrow_read_s(path: Path, thread_count: int) -> float:
    """The time to read Q1's columns on every thread, keeping none of them."""
    start, metadata = time.perf_counter(), pq.read_metadata(path)

    def read(first: int) -> None:
        with pq.ParquetFile(path, metadata=metadata) as file:
            for group in range(first, metadata.num_row_groups, thread_count):
                file.read_row_group(group, Q1_COLUMNS, use_threads=False)

    with ThreadPoolExecutor(thread_count) as threads:
        list(threads.map(read, range(thread_count)))
    return time.perf_counter() - start


def _first_query(subject: Subject, folder: Path, scale: float) -> None:
    run, plan = subject.run, tpch.query("q01", scale)[0]
    idle_mib = subject.resident_mib()
    with run.quiet():
        with subject.connect() as connection:
            facts = {"s": connection.time(subject.request(plan, tier="auto"))[0]}
        if not run.settings.no_peer:
            facts["pyarrow s"] = _pyarrow_read_s(folder / "lineitem.parquet", run.settings.threads)
    held = subject.get("/memory")["allocations"]
    device_bytes = sum(each["size_bytes"] for each in held if each["owner"].startswith("table"))
    facts |= {
        "encoded MiB": subject.encoded_bytes("lineitem", plan) / MIB,
        "peak host MiB": subject.resident_mib("VmHWM"),
        "idle host MiB": idle_mib,
        "device B/row": device_bytes / subject.get("/tables/lineitem")["rows"],
    }
    run.report.facts("first q01", facts)


def scan(run: Run, scale: float, folder: Path) -> None:
    """TPC-H Q1 and Q6, and the first query on a Parquet file; SIZE is the scale factor"""
    with Subject(run, folder) as subject:
        with run.attempt("first q01"):
            _first_query(subject, folder, scale)
        queries = [query(name, scale, variants=8) for name in SCANS]
        contest(subject, folder, queries, scanned_table="lineitem")


def all_queries(run: Run, scale: float, folder: Path) -> None:
    """the 22 TPC-H queries in standard SQL; SIZE is the scale factor"""
    with Subject(run, folder) as subject:
        queries = [sql_query(name, scale) for name in tpch.QUERIES]
        contest(subject, folder, queries, from_the_start=True)


def all_shuffled(run: Run, scale: float, folder: Path) -> None:
    """the same with each from list in three random orders; SIZE is the scale factor"""
    with Subject(run, folder) as subject:
        contest(subject, folder, [sql_query(name, scale, shuffled=True) for name in tpch.QUERIES])


def all_steps(run: Run, scale: float, folder: Path) -> None:
    """the same as the plans of steps in tests/plans/tpch; SIZE is the scale factor"""
    with Subject(run, folder) as subject:
        queries = [query(name, scale) for name in tpch.QUERIES]
        contest(subject, folder, queries, from_the_start=True)


def stream(run: Run, scale: float, folder: Path) -> None:
    """Q1 and Q6 on a device budget of about a tenth of their columns; SIZE is the scale factor"""
    flags = budget(3.5 * scale)
    with Subject(run, folder, *flags) as subject:
        run.report.facts("budget", {"device": flags[1]})
        queries = [query(name, scale) for name in SCANS]
        for _ in range(RUNS_UNTIL_LOCKED):
            subject.warm_up([queries[0].plans[0]])
        contest(subject, folder, queries, peer=False, scanned_table="lineitem")


def _in_turn(subject: Subject, queries: Sequence[Query]) -> None:
    """Each query follows another, which has evicted its columns. The first rounds lock pages."""
    with subject.connect() as connection, subject.run.quiet():
        for turn in range(RUNS_UNTIL_LOCKED + 1):
            replies = [connection.time(subject.request(each.plans[turn % 3])) for each in queries]
    moved_bytes = sum(stats_of(body)["to_device_bytes"] for _, body in replies)
    facts = {"ms": sum(seconds for seconds, _ in replies) * 1e3, "moved MiB": moved_bytes / MIB}
    subject.run.report.facts(f"all {len(queries)} in turn", facts)


def memory(run: Run, scale: float, folder: Path) -> None:
    """the 22 queries on a device budget of 8 GiB for each 100 of SIZE, the scale factor"""
    flags = budget(8192 * scale / 100)
    with Subject(run, folder, *flags) as subject:
        queries = [query(name, scale) for name in tpch.QUERIES]
        answered = contest(subject, folder, queries, peer=False)
        _in_turn(subject, [each for each in queries if each.name in answered])
        peak_mib = subject.get("/memory")["peak_bytes"] / MIB
        run.report.facts("budget", {"device": flags[1], "peak MiB": peak_mib})
