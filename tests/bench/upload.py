"""A user's own file: from its upload, or from a restart, to the first answer."""

import argparse
import contextlib
import mmap
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from harness import assert_rows

from bench import wire
from bench.run import MIB, Run, Subject

Cells = dict[str, float]

TRIPS = """
select i as trip,
    timestamp '2024-01-01' + to_seconds(i // 3 + (hash(i, 0) % 600)::int) as pickup,
    ['yellow', 'green', 'shared', 'limousine'][1 + (hash(i, 1) % 4)::int] as fleet,
    'Zone ' || (hash(i, 2) % 260) as zone,
    nullif(hash(i, 3) % 7, 0)::int as riders,
    (hash(i, 4) % 3000) / 100 as distance,
    (250 + hash(i, 5) % 9000) / 100 as fare,
    (hash(i, 6) % 5000000)::bigint as customer
from numbers t(i)"""
VALUES = ["count(*) as n", "count(riders) as known", "sum(fare) as paid", "max(distance) as far"]
PLAN = {"from": "trips", "steps": [{"aggregate": VALUES, "by": ["fleet"]}, {"sort": ["fleet"]}]}
WRITE_BYTES = 4 * MIB
MOST_TRIES, ENOUGH_S = 3, 3


def prepare(settings: argparse.Namespace, size: float) -> Path:
    folder: Path = settings.data / f"upload-{size:.0f}"
    if folder.exists():
        return folder
    unfinished = folder.with_name(f".{folder.name}")
    unfinished.mkdir(parents=True, exist_ok=True)
    rows = int(size)
    counts = {"all.parquet": rows, "tenth.parquet": rows // 10}
    counts |= {"fifth.csv": rows // 5, "fiftieth.csv": rows // 50}
    with duckdb.connect() as database:
        database.execute("set enable_progress_bar = false")
        for name, count in counts.items():
            # A table is scanned in parallel, and range() is not.
            database.execute(f"create or replace table numbers as from range({count})")
            database.execute(f"copy ({TRIPS}) to '{unfinished / name}'")
    table = pq.read_table(unfinished / "all.parquet")
    with pa.ipc.new_file(unfinished / "all.arrow", table.schema) as writer:
        writer.write_table(table)
    os.sync()
    unfinished.rename(folder)
    return folder


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _medians(run: Run, measure: Callable[[], Cells]) -> Cells:
    tries: list[Cells] = []
    deadline = time.monotonic() + ENOUGH_S
    with run.quiet():
        while not tries or (len(tries) < MOST_TRIES and time.monotonic() < deadline):
            tries.append(measure())
    return {key: statistics.median(each[key] for each in tries) for key in tries[0]}


def _pyarrow_read(path: Path) -> pa.Table:
    if path.suffix == ".arrow":
        with pa.OSFile(str(path)) as file:
            return pa.ipc.open_file(file).read_all()
    return pq.read_table(path) if path.suffix == ".parquet" else pyarrow.csv.read_csv(path)


def _disk_write_s(path: Path) -> float:
    """The time to write and sync a copy of the file, from memory."""
    with path.open("rb") as file, tempfile.TemporaryFile(dir=path.parent, buffering=0) as copy:
        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
        with mmap.mmap(file.fileno(), 0, flags, mmap.PROT_READ) as data, memoryview(data) as view:
            start = time.perf_counter()
            for at in range(0, len(view), WRITE_BYTES):
                copy.write(view[at : at + WRITE_BYTES])
            os.fsync(copy.fileno())
            return time.perf_counter() - start


class Trial:
    """Servers on new stores, which lie on the same disk as the files."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.folder = run, folder
        self._answers: dict[Path, list[tuple[object, ...]]] = {}

    @contextlib.contextmanager
    def store(self) -> Iterator[Callable[[], Subject]]:
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            data = Path(scratch, "data")
            data.mkdir()
            yield lambda: Subject(self.run, data, "--store", Path(scratch, "store"))

    def put_s(self, subject: Subject, path: Path) -> float:
        with subject.connect() as connection:
            return _seconds(lambda: connection.put(f"/tables/trips{path.suffix}", path))

    def answer_s(self, subject: Subject, path: Path) -> float:
        start = time.perf_counter()
        reply = subject.server.plan(PLAN).ok()
        seconds = time.perf_counter() - start
        if self.run.checks(path.name):
            assert_rows(reply.json, self._expected(path))
        return seconds

    def _expected(self, path: Path) -> list[tuple[object, ...]]:
        path = path.with_suffix(".parquet") if path.suffix == ".arrow" else path
        if path not in self._answers:
            sql = f"select fleet, {', '.join(VALUES)} from '{path}' group by all order by all"
            self._answers[path] = duckdb.sql(sql).fetchall()
        return self._answers[path]

    def upload(self, path: Path) -> Cells:
        with self.store() as start, start() as subject:
            idle_mib = subject.resident_mib()
            cells = {"MiB": path.stat().st_size / MIB, "upload s": self.put_s(subject, path)}
            cells["peak MiB"] = subject.resident_mib("VmHWM") - idle_mib
            return cells | {"answer s": self.answer_s(subject, path)}

    def peers(self, path: Path) -> Cells:
        return {"pyarrow s": _seconds(lambda: _pyarrow_read(path)), "disk s": _disk_write_s(path)}

    def restart(self, path: Path) -> Cells:
        def once() -> Cells:
            began = time.perf_counter()
            with start() as subject:
                start_s = time.perf_counter() - began
                answer_s = self.answer_s(subject, path)
            return {"start s": start_s, "answer s": answer_s, "total s": start_s + answer_s}

        with self.store() as start:
            with start() as subject:
                self.put_s(subject, path)
                self.answer_s(subject, path)
                subject.server.stop()
            return _medians(self.run, once)

    def append(self, path: Path) -> Cells:
        """The median round trips of one row's append, and of the plan that follows it."""
        row = {"from": {"columns": {"fleet": ["green"], "fare": [12.5]}}}
        appends, answers = [], []
        with self.store() as start, start() as subject, self.run.quiet():
            self.put_s(subject, path)
            self.answer_s(subject, path)
            with subject.connect() as connection:
                for _ in range(5):
                    appends.append(connection.time(wire.encode("/tables/trips", row))[0])
                    answers.append(connection.time(wire.encode("/plan", PLAN))[0])
            counted = sum(group[1] for group in subject.server.rows(PLAN))
            assert counted == pq.read_metadata(path).num_rows + len(appends), f"{counted} rows"
            warm_ms = subject.time([PLAN], tier="auto").median_ms
        append_ms, answer_ms = statistics.median(appends) * 1e3, statistics.median(answers) * 1e3
        return {"append ms": append_ms, "next answer ms": answer_ms, "warm ms": warm_ms}


def _compare(trial: Trial, name: str) -> Cells:
    run, path = trial.run, trial.folder / name
    cells = _medians(run, lambda: trial.upload(path))
    if not run.settings.no_peer:
        cells |= _medians(run, lambda: trial.peers(path))
        # A CSV upload is held to half of pyarrow's speed; the others run to the first answer.
        is_csv = path.suffix == ".csv"
        taken_s = cells["upload s"] + (0 if is_csv else cells["answer s"])
        goal_s = 2 * cells["pyarrow s"] + (0 if is_csv else cells["disk s"])
        cells |= {"goal s": goal_s, "of goal": taken_s / goal_s}
    run.report.row(name, cells)
    return cells


def upload(run: Run, rows: float, folder: Path) -> None:
    """uploads, a restart and an append, each to the first answer; SIZE is rows"""
    pa.set_cpu_count(run.settings.threads)
    trial, measured = Trial(run, folder), {}
    for name in ("all.parquet", "tenth.parquet", "all.arrow", "fifth.csv", "fiftieth.csv"):
        if run.wants(name):
            with run.attempt(name):
                measured[name] = _compare(trial, name)
    for large, small in (("all.parquet", "tenth.parquet"), ("fifth.csv", "fiftieth.csv")):
        if {large, small} <= measured.keys():
            keys = {"time": "upload s", "memory": "peak MiB"}
            ratios = {word: measured[large][k] / measured[small][k] for word, k in keys.items()}
            run.report.facts(f"{large} over {small}", ratios)
    for name, measure in (("restart", trial.restart), ("append", trial.append)):
        if run.wants(name):
            with run.attempt(name):
                run.report.facts(name, measure(folder / "all.parquet"))
