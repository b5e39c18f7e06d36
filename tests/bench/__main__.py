"""Runs benchmark suites, each written NAME or NAME:SIZE, such as `scan:100 log:100M`.

Times are medians of HTTP round trips, warm, with parameters changing on each request. `ms` is on
the first tier, `run_ms` is the engine's own part of it, and `ratio` is the peer's time over ours.
`files_ms` is a query's time in the first pass after a start, and `cached_ms` the same with the
column cache. `first_ms` is its first run on resident columns, `next_ms` the better of the next two,
and `ready_ms` the wait for its kernels.
"""

import argparse
import json
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT

from bench import (
    adl,
    analytic,
    clickbench,
    cluster,
    crossfilter,
    files,
    joins,
    log,
    replies,
    service,
    shapes,
    spill,
    text,
    tools,
    tpcds,
    tpch,
    upload,
)
from bench.data import CORES
from bench.run import Run
from bench.sweep import suite as sweep
from bench.sweep import tables as sweep_tables


@dataclass
class Suite:
    usual_size: str
    prepare: Callable[[argparse.Namespace, float], Path]
    measure: Callable[[Run, float, Path], None]


SUITES = {
    "scan": Suite("1", tpch.prepare_lineitem, tpch.scan),
    "shapes": Suite("10M", shapes.prepare, shapes.shapes),
    "tpch": Suite("1", tpch.prepare, tpch.all_queries),
    "tpch-shuffled": Suite("1", tpch.prepare, tpch.all_shuffled),
    "tpch-steps": Suite("1", tpch.prepare, tpch.all_steps),
    "tpcds": Suite("1", tpcds.prepare, tpcds.tpcds),
    "joins": Suite("1M", joins.prepare, joins.joins),
    "log": Suite("10M", log.prepare, log.log),
    "clickbench": Suite("10M", clickbench.prepare, clickbench.clickbench),
    "windows": Suite("5M", analytic.prepare_events, analytic.windows),
    "ordered-joins": Suite("5M", analytic.prepare_events, analytic.ordered_joins),
    "db-benchmark": Suite("10M", analytic.prepare_db_benchmark, analytic.db_benchmark),
    "adl": Suite("1M", adl.prepare, adl.adl),
    "crossfilter": Suite("10M", crossfilter.prepare, crossfilter.crossfilter),
    "mosaic": Suite("10M", crossfilter.prepare, crossfilter.mosaic),
    "tools": Suite("1M", sweep_tables.prepare, tools.tools),
    "latency": Suite("1", service.prepare_latency, service.latency),
    "stream": Suite("1", tpch.prepare_lineitem, tpch.stream),
    "memory": Suite("1", tpch.prepare, tpch.memory),
    "spill": Suite("1", tpch.prepare, spill.steps),
    "spill-tpch": Suite("3", tpch.prepare, spill.all_queries),
    "exchanges": Suite("1", tpch.prepare, cluster.exchanges),
    "cluster": Suite("0.01", tpch.prepare, cluster.small_plans),
    "clients": Suite("1", tpch.prepare, service.clients),
    "files": Suite("3M", files.prepare, files.files),
    "replies": Suite("5M", replies.prepare, replies.replies),
    "upload": Suite("6M", upload.prepare, upload.upload),
    "text": Suite("5M", sweep_tables.prepare, text.text),
    "sweep": Suite("5M", sweep_tables.prepare, sweep.sweep),
}
USUAL_SUITES = ["scan", "shapes", "tpch", "log", "latency"]


def choose(word: str) -> tuple[str, float]:
    name, _, size = word.partition(":")
    if name not in SUITES:
        raise argparse.ArgumentTypeError(f"no suite {name}: choose from {', '.join(SUITES)}")
    size = size or SUITES[name].usual_size
    return name, float(size.replace("k", "e3").replace("M", "e6").replace("B", "e9"))


def parse_arguments() -> argparse.Namespace:
    suites = [f"  {f'{n}:{s.usual_size}':17}{s.measure.__doc__}" for n, s in SUITES.items()]
    parser = argparse.ArgumentParser(
        prog="bench",
        description=__doc__,
        epilog="\n".join(["suites:", *suites]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", type=choose, help=f"default: {' '.join(USUAL_SUITES)}")
    add(
        "--sluice", "--binary", type=Path, default=ROOT / "build/sluice", help="the server's binary"
    )
    add("--backend", default="auto", help="the server's --backend")
    add("--threads", type=int, default=CORES, help="for the server and its peers")
    add("--server-flags", default="", help="more flags, such as '--store DIR' to keep kernels")
    add("--wrapper", default="", help="a command to run the server under, such as a profiler")
    add("--tiers", default="compiled,interpreted", help="a GPU's tiers to time, the main one first")
    add("--options", type=json.loads, default={}, help="JSON, put into each plan's options")
    add("--only", default="", help="a regular expression for the queries to run")
    add("--no-peer", action="store_true", help="time no peer; DuckDB checks from the files")
    add("--no-first-runs", action="store_true", help="time only warm runs")
    add("--profile", action="store_true", help="list the time of each of a plan's tasks")
    add("--no-check", action="store_true", help="check no answers")
    add("--check-only", default="", help="a regular expression for the queries to check")
    add("--seconds", type=float, default=0.25, help="how long each query is repeated")
    add("--search-seconds", type=float, default=2, help="how long joins tries a query's orders")
    add("--crowd-seconds", type=float, default=60, help="how long the 64 clients run")
    add("--timeout", type=int, default=120, help="seconds that one request may take")
    add("--warm-threads", type=int, default=min(CORES, 12), help="plans that warm up at once")
    add("--distribution", type=Path, help="particle-distribution.csv, for the adl suite")
    add("--queries", type=Path, help="the folder of the clickbench or tpcds queries")
    add("--awkward-backend", choices=["cpu", "cuda"], default="cpu", help="where Awkward runs")
    add("--data", type=Path, default=ROOT / "build/bench", help="where tables are made and kept")
    add("--prepare", action="store_true", help="only make the tables")
    add("--json", type=Path, default=ROOT / "build/bench.json", help="where results are saved")
    settings = parser.parse_intermixed_args()
    settings.suites = settings.suites or [choose(name) for name in USUAL_SUITES]
    return settings


def prepare_in_background(
    settings: argparse.Namespace, name: str, size: float
) -> subprocess.Popen[bytes]:
    command = [
        sys.executable,
        "-m",
        "bench",
        "--prepare",
        f"--data={settings.data}",
        f"{name}:{size}",
    ]
    command += [f"--distribution={settings.distribution}"] * bool(settings.distribution)
    # If it fails, the suite makes its own tables and reports why it cannot.
    return subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0)


def measure(run: Run) -> None:
    settings = run.settings
    for place, (name, size) in enumerate(settings.suites):
        if run.background:
            run.background.wait()
        run.report.section(f"{name}:{size:g}")
        with run.attempt(name):
            folder = SUITES[name].prepare(settings, size)
            if place + 1 < len(settings.suites):
                run.background = prepare_in_background(settings, *settings.suites[place + 1])
            SUITES[name].measure(run, size, folder)
    run.report.section(f"{run.report.failures} failures; results are in {settings.json}")


def main() -> int:
    settings = parse_arguments()
    if settings.prepare:
        for name, size in settings.suites:
            SUITES[name].prepare(settings, size)
        return 0
    # So that servers and background work are stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    run = Run(settings)
    try:
        measure(run)
    finally:
        run.signal_background(signal.SIGKILL)
    return 1 if run.report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
