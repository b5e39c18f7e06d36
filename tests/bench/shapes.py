"""Scans over columns unlike TPC-H's, and the rate at which large results arrive."""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from bench import data
from bench.contest import Query, contest
from bench.run import Run, Subject

# A filter with a bound that changes, the aggregates, and the key.
SCANS = {
    "doubles": ("reading > {}", "sum(reading) as s", None),
    "round doubles": ("price > {}", "sum(price) as s, max(price) as top", None),
    "nulls": ("sparse > {}", "count(sparse) as n, sum(sparse) as s", None),
    "outliers": ("spiky > {}", "sum(spiky) as s", None),
    "runs": ("batch > {}", "sum(amount) as s", None),
    "dictionary": ("tariff > {}", "sum(tariff) as s", None),
    "few strings": ("city <> 'city {}'", "sum(amount) as s", None),
    "string groups": ("amount > {}", "count(*) as n, sum(amount) as s", "city"),
    "many strings": ("token < '{}5'", "count(*) as n", None),
    "skewed groups": ("amount > {}", "count(*) as n, sum(amount) as s", "shop"),
}
RESULT_ROWS = {"arrow": 30_000_000, "json": 5_000_000}


def _make(random: Generator, _first: int, rows: int) -> pa.Table:
    spiky = random.integers(1000, size=rows)
    spiky[random.random(rows) < 0.01] = 2**40
    cities = pa.array([f"city {number}" for number in range(300)])
    tariffs = np.random.default_rng(0).integers(2**30, size=4096, dtype=np.int32)
    return pa.table(
        {
            "reading": random.normal(3, 10, rows),
            "price": random.integers(100_000, size=rows) / 100,
            "sparse": pa.array(random.integers(2**20, size=rows), mask=random.random(rows) < 0.3),
            "spiky": spiky,
            "batch": np.cumsum(random.random(rows) < 0.001, dtype=np.int32),
            "amount": random.integers(2**16, size=rows, dtype=np.int32),
            "tariff": random.choice(tariffs, rows),
            "city": cities.take(data.skewed(random, rows, len(cities))),
            "token": pa.array(random.integers(10**11, size=rows)).cast(pa.string()),
            "shop": data.skewed(random, rows, 2000).astype(np.int32),
        }
    )


def prepare(settings: argparse.Namespace, rows: float) -> Path:
    folder: Path = settings.data / f"shapes-{rows:.0f}"
    data.write(folder / "shapes", int(rows), _make, most_distinct=8)
    return folder


def _query(name: str, condition: str, values: str, key: str | None) -> Query:
    plans, sqls = [], []
    for bound in range(1, 6):
        aggregate = {"aggregate": values.split(", "), "by": [key] if key else []}
        plans.append({"from": "shapes", "steps": [{"filter": condition.format(bound)}, aggregate]})
        columns = f"{key}, {values}" if key else values
        sqls.append(f"select {columns} from shapes where {condition.format(bound)} group by all")
    return Query(name, plans, sqls)


def _large_result(subject: Subject, form: str, rows: int) -> None:
    steps = [{"limit": rows}, {"select": ["amount", "price", "sparse", "city"]}]
    request = subject.request({"from": "shapes", "steps": steps}, f"/plan?format={form}")
    with subject.connect() as connection:
        connection.ask(request, keep=False)
        size_mb = connection.received_bytes / 1e6
        with subject.run.quiet():
            seconds = connection.time(request, keep=False)[0]
    subject.run.report.facts(f"result as {form}", {"MB": size_mb, "MB/s": size_mb / seconds})


def shapes(run: Run, _rows: float, folder: Path) -> None:
    """scans of doubles, nulls, strings and skewed keys, and large results; SIZE is rows"""
    with Subject(run, folder) as subject:
        queries = [_query(name, *parts) for name, parts in SCANS.items()]
        contest(subject, folder, queries, scanned_table="shapes")
        for form, rows in RESULT_ROWS.items():
            if run.wants(form):
                with run.attempt(form):
                    _large_result(subject, form, rows)
