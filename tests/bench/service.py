"""The server as a service: the cost of a small request, and many clients on a small budget."""

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from harness import RUNS_UNTIL_LOCKED, Plan, same
from oracle.tpch import QUERIES

from bench import tpch, wire
from bench.contest import contest
from bench.run import MIB, Run, Subject, Timing, percentile

TINY_SCALE = 0.01
MANY_KERNELS = ["q03", "q05", "q08", "q13", "q18", "q21"]


def prepare_latency(settings: argparse.Namespace, scale: float) -> Path:
    tpch.prepare(settings, TINY_SCALE)
    return tpch.prepare(settings, scale, ["lineitem", "supplier"])


def _small_plans() -> list[Plan]:
    steps = [
        {"filter": "s_acctbal > $least"},
        {"aggregate": ["sum(s_acctbal) as s", "count(*) as n"]},
    ]
    return [{"from": "supplier", "steps": steps, "params": {"least": 100 + n}} for n in range(16)]


def _new_shapes() -> Iterator[Plan]:
    """Plans that differ in more than their literals."""
    random, columns = Random(0), ["ps_partkey", "ps_suppkey", "ps_availqty", "ps_supplycost"]
    terms = [f"{column} {sign} 50" for column in columns for sign in ("<", ">", "<>", ">=")]
    calls = [f"{name}({column})" for column in columns for name in ("sum", "min", "max", "avg")]
    while True:
        steps = [
            {"filter": " and ".join(random.sample(terms, 3))},
            {"aggregate": random.sample(calls, 3)},
        ]
        yield {"from": "partsupp", "steps": steps}


def _as_sql(plan: Plan) -> Plan:
    """One of the plans above, with its parameter written in."""
    condition, calls = plan["steps"][0]["filter"], plan["steps"][1]["aggregate"]
    condition = condition.replace("$least", str(plan.get("params", {}).get("least")))
    return {"sql": f"select {', '.join(calls)} from {plan['from']} where {condition}"}


def _round_trip(run: Run, name: str, timing: Timing) -> None:
    last = timing.stats[-1] if timing.stats else {}
    cells = {
        "median_us": timing.median_ms * 1e3,
        "p99_us": percentile(timing.times_s, 0.99) * 1e6,
        "run_us": timing.stat("run_us") if last else None,
        "graph": last.get("graph"),
    }
    run.report.row(name, cells, last)


def _crowd_facts(run: Run, logs: list[wire.ClientLog], seconds: float) -> dict[str, Any]:
    times_s = [each for log in logs for each in log.times_s]
    if failures := [failure for log in logs for failure in log.failures]:
        run.report.failure(f"{len(failures)} requests", failures[0])
    return {
        "plans/s": len(times_s) / seconds,
        "median ms": statistics.median(times_s) * 1e3,
        "p99 ms": percentile(times_s, 0.99) * 1e3,
        "slowest ms": max(times_s) * 1e3,
        "fewest a client": min(len(log.times_s) for log in logs),
        "most": max(len(log.times_s) for log in logs),
    }


def _repeated_plans(subject: Subject, scale: float) -> None:
    run, plans = subject.run, tpch.query("q06", scale, variants=16).plans
    subject.warm_up([plans[0], _small_plans()[0]])
    _round_trip(run, "health", subject.time_requests([wire.encode("/health")]))
    for name, each, graph in [
        ("q06", plans, True),
        ("q06, no graph", plans, False),
        (f"{scale * 10_000:.0f} rows", _small_plans(), True),
        ("the same as SQL", [_as_sql(plan) for plan in _small_plans()], True),
    ]:
        with run.attempt(name):
            _round_trip(run, name, subject.time(each, graph=graph))
    seconds, requests = 6 * run.settings.seconds, [subject.request(plan) for plan in plans]
    with run.attempt("32 clients"), run.quiet():
        logs = wire.crowd(subject.address, [requests] * 32, seconds, subject.timeout_s)
        run.report.facts("q06, 32 clients", _crowd_facts(run, logs, seconds))


def _graphs(subject: Subject) -> None:
    queries = [tpch.query(name, TINY_SCALE) for name in MANY_KERNELS if subject.run.wants(name)]
    subject.warm_up([query.plans[0] for query in queries])
    for query in queries:
        with subject.run.attempt(query.name):
            graph, plain = (subject.time(query.plans, graph=on) for on in (True, False))
            cells = {"kernels": plain.stat("kernels"), "graph": graph.stats[-1]["graph"]}
            cells |= {"graph_us": graph.stat("run_us"), "plain_us": plain.stat("run_us")}
            cells["ratio"] = cells["plain_us"] / max(cells["graph_us"], 1)
            subject.run.report.row(
                f"{query.name}, tiny", cells | {"trip_us": graph.median_ms * 1e3}
            )


def _never_seen(subject: Subject) -> None:
    run, shapes = subject.run, _new_shapes()
    with subject.connect() as connection:

        def ask(count: int, tier: str, plans: Iterator[Plan] = shapes) -> list[float]:
            requests = [subject.request(plan, tier=tier) for plan in itertools.islice(plans, count)]
            return [connection.time(request)[0] for request in requests]

        # Interpreted, since compiled kernels are a cache of their own.
        sizes_mib, count = [], 0
        for _ in range(3):
            deadline = time.monotonic() + 3 * run.settings.seconds
            while time.monotonic() < deadline:
                count += len(ask(50, "interpreted"))
            sizes_mib.append(round(subject.resident_mib(), 1))
        run.report.facts("changing shapes", {"plans": count, "host MiB by thirds": sizes_mib})
        with run.quiet():
            _round_trip(run, "never seen", Timing(ask(100, "auto"), []))
            _round_trip(
                run, "never seen, as SQL", Timing(ask(100, "auto", map(_as_sql, shapes)), [])
            )


def latency(run: Run, scale: float, folder: Path) -> None:
    """small requests: round trips, 32 clients, graphs, new plans; SIZE is Q6's scale factor"""
    with run.attempt("repeated plans"), Subject(run, folder) as subject:
        _repeated_plans(subject, scale)
    with Subject(run, tpch.prepare(run.settings, TINY_SCALE)) as subject:
        _graphs(subject)
        _never_seen(subject)


def _rows_of(answer: bytes) -> list[Any]:
    """Sorted, since ties may come in any order."""
    return sorted(json.loads(answer + b'"stats":0}')["rows"], key=str)


def _mixed_clients(subject: Subject, plans: list[Plan]) -> None:
    run, seconds = subject.run, subject.run.settings.crowd_seconds
    requests = [subject.request(plan) for plan in plans]
    with subject.connect() as connection:
        alone = [
            _rows_of(connection.ask(request).rpartition(b'"stats"')[0]) for request in requests
        ]
    with run.quiet():
        logs = wire.crowd(subject.address, [requests] * 64, seconds, subject.timeout_s)
    answers = set().union(*(log.answers for log in logs))
    wrong = {
        number for number, answer in answers if not same(_rows_of(answer), alone[number], 1e-12)
    }
    if wrong:
        run.report.failure("64 clients", f"plans {sorted(wrong)} answered otherwise than alone")
    peak_mib = subject.get("/memory")["peak_bytes"] / MIB
    run.report.facts("64 clients", _crowd_facts(run, logs, seconds) | {"peak MiB": peak_mib})


def _interactive(subject: Subject, scale: float, scans: str) -> None:
    run, seconds = subject.run, subject.run.settings.crowd_seconds / 12
    batch = [subject.request(plan, priority="batch") for plan in tpch.query("q01", scale).plans]
    small = [subject.request(plan, priority="interactive") for plan in _small_plans()]
    for _ in range(RUNS_UNTIL_LOCKED):
        subject.warm_up(tpch.query("q01", scale).plans[:1])
    subject.time_requests(small)
    with run.quiet():
        logs = wire.crowd(subject.address, [small, *[batch] * 8], seconds, subject.timeout_s)
    run.report.facts(f"interactive, beside {scans} scans", _crowd_facts(run, logs[:1], seconds))
    run.report.facts(f"8 {scans} batch scans", _crowd_facts(run, logs[1:], seconds))


def clients(run: Run, scale: float, folder: Path) -> None:
    """64 clients of TPC-H, and priorities, on 1 GiB for each 10 of SIZE, the scale factor"""
    queries = [tpch.query(name, scale, variants=1) for name in QUERIES]
    with Subject(run, folder, *tpch.budget(102.4 * scale)) as subject:
        # Each answer is first checked alone, to be the measure of those in the crowd.
        subject.tiers = subject.tiers[:1]
        answered = contest(subject, folder, queries, peer=False)
        with run.attempt("64 clients"):
            _mixed_clients(subject, [query.plans[0] for query in queries if query.name in answered])
        _interactive(subject, scale, "resident")
    with Subject(run, folder, *tpch.budget(12.8 * scale)) as subject:
        _interactive(subject, scale, "streamed")
