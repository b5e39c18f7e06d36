"""Times queries on the server and on DuckDB, checks their answers, and prints the table."""

import math
import re
import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from harness import Plan
from oracle.compare import sorted_difference

from bench.first_runs import Cells, first_runs
from bench.run import MIB, Run, Subject, stats_of


@dataclass
class Query:
    """One query with several sets of parameters, as plans and as SQL that a user would write."""

    name: str
    plans: Sequence[Plan]
    sqls: Sequence[str]
    # What both engines run to compare answers, if the query itself has more than one right one.
    checked_sql: str | None = None


def open_duckdb(run: Run, folder: Path, queries: Sequence[Query], timed: bool) -> Any:
    """A database of the columns that the queries name: in memory if `timed`, else in files."""
    spill_folder = Path(tempfile.gettempdir(), "sluice-bench-duckdb")
    config = {"threads": run.settings.threads, "temp_directory": str(spill_folder)}
    database = duckdb.connect(config=config)
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    words = {word for query in queries for word in re.findall(r"\w+", query.sqls[0])}
    for path in folder.iterdir():
        if path.stem in words:
            rows = database.read_parquet(str(path / "*.parquet" if path.is_dir() else path))
            rows = rows.select(*(name for name in rows.columns if name in words))
            (rows.create if timed else rows.create_view)(path.stem)
    return database


def own_cells(subject: Subject, plans: Sequence[Plan]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The server's cells of a row, and the stats of a request."""
    timing = subject.time(plans)
    cells = {
        "ms": timing.median_ms,
        "run_ms": timing.stat("run_us") / 1e3,
        "kernels": timing.stat("kernels"),
        "peak_MiB": timing.stat("peak_device_bytes") / MIB,
    }
    for tier in subject.tiers[1:]:
        cells[f"{tier[:6]}_ms"] = subject.time(plans, tier=tier).median_ms
    return cells, timing.stats[-1]


def summarise(run: Run, rows: Sequence[dict[str, Any]]) -> None:
    if len(rows) < 2:
        return
    timed = [key for key in rows[0] if key.endswith("ms") and key != "ready_ms"]
    # A total that lacks a query would flatter.
    whole = [key for key in timed if all(row.get(key) is not None for row in rows)]
    facts = {key: sum(row[key] for row in rows) for key in whole}
    if ready := [row["ready_ms"] or math.inf for row in rows if "ready_ms" in row]:
        facts["median ready_ms"] = statistics.median(ready)
    facts["slowest ms"] = max(row["ms"] for row in rows)
    if ratios := [row["ratio"] for row in rows if "ratio" in row]:
        facts |= {"ratio geomean": statistics.geometric_mean(ratios), "least": min(ratios)}
    run.report.facts(f"all {len(rows)}", facts)


def _peer_cells(subject: Subject, database: Any, query: Query, timed: bool) -> dict[str, Any]:
    run, cells = subject.run, dict[str, Any]()

    def ask(variant: int) -> Any:
        return database.execute(query.sqls[variant % len(query.sqls)]).to_arrow_table()

    if timed:
        cells["duckdb_ms"], want = run.time_peer(ask)
    if not run.checks(query.name):
        return cells | {"answer": None}
    if query.checked_sql:
        want, plan = (
            database.execute(query.checked_sql).to_arrow_table(),
            {"sql": query.checked_sql},
        )
    else:
        if not timed:
            start = time.perf_counter()
            want = ask(0)
            cells["check_ms"] = (time.perf_counter() - start) * 1e3
        plan = query.plans[0]
    for tier in subject.tiers:
        got = subject.arrow(plan, tier=tier)
        if "sql" in plan and got.num_columns == want.num_columns:
            # The engines name a column without `as` differently, and names may repeat.
            places = [str(place) for place in range(got.num_columns)]
            got, want = got.rename_columns(places), want.rename_columns(places)
        if found := sorted_difference(got, want, plan):
            run.report.failure(f"{query.name} ({tier})", found)
            return cells | {"answer": "WRONG"}
    return cells | {"answer": "right"}


def _first_cells(subject: Subject, folder: Path, queries: Sequence[Query]) -> Cells:
    run = subject.run
    cells = first_runs(subject, folder, {query.name: query.plans[0] for query in queries})
    if not run.settings.no_peer and not run.settings.no_first_runs:
        with open_duckdb(run, folder, queries, timed=False) as database, run.quiet():
            for query in queries:
                start = time.perf_counter()
                database.execute(query.sqls[0]).to_arrow_table()
                cells[query.name]["duckdb_files_ms"] = (time.perf_counter() - start) * 1e3
    return cells


def print_profile(subject: Subject, plan: Plan) -> None:
    """The tasks that take more than a thirtieth of the time."""
    with subject.connect() as connection, subject.run.quiet():
        request = subject.request(plan, profile=True)
        connection.ask(request)
        tasks = stats_of(connection.ask(request))["tasks"]
    total_us = sum(task["run_us"] for task in tasks)
    for task in tasks:
        if task["run_us"] > total_us / 30:
            what = f"{task['name']}: {task['rows']:,} rows of {task.get('source', 'keys')}"
            print(f"{task['run_us'] / 1e3:14.3f} ms  {what}", flush=True)


def contest(
    subject: Subject,
    folder: Path,
    queries: Sequence[Query],
    peer: bool = True,
    scanned_table: str | None = None,
    from_the_start: bool = False,
) -> Cells:
    """Gives each query's row. With `scanned_table`, a row has the rate of reading encoded bytes.

    With `from_the_start`, it has the query's first runs too, so `subject` must not have run it.
    """
    run, timed = subject.run, peer and not subject.run.settings.no_peer
    queries, rows = [query for query in queries if run.wants(query.name)], {}
    if not queries:
        return {}
    first = _first_cells(subject, folder, queries) if from_the_start else {}
    start = time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        opening = thread.submit(open_duckdb, run, folder, queries, timed)
        subject.warm_up([query.plans[0] for query in queries])
        warm_s = time.monotonic() - start
    run.report.facts(subject.backend, {"tier": subject.tiers[0], "warm-up s": warm_s})
    with opening.result() as database:
        for query in queries:
            with run.attempt(query.name):
                cells, stats = own_cells(subject, query.plans)
                cells = first.get(query.name, {}) | cells
                if scanned_table:
                    size_bytes = subject.encoded_bytes(scanned_table, query.plans[0])
                    cells["B/row"] = size_bytes / subject.get(f"/tables/{scanned_table}")["rows"]
                    cells["GB/s"] = size_bytes / max(cells["run_ms"], 1e-3) / 1e6
                if subject.on_a_budget:
                    cells["moved_MiB"] = stats["to_device_bytes"] / MIB
                    cells["link_GB/s"] = stats["to_device_bytes"] / cells["ms"] / 1e6
                    cells["spill_MiB"] = stats["spilled_bytes"] / MIB
                cells |= _peer_cells(subject, database, query, timed)
                if timed:
                    cells["ratio"] = cells["duckdb_ms"] / cells["ms"]
                run.report.row(query.name, cells, stats)
                rows[query.name] = cells
                if run.settings.profile:
                    print_profile(subject, query.plans[0])
    summarise(run, list(rows.values()))
    return rows
