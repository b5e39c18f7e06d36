"""Times what someone who explores gets: a pass from files after a start, and plans never seen."""

import json
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import Plan

from bench.run import MIB, Run, Subject, stats_of

Cells = dict[str, dict[str, Any]]
TIMES = ("files_ms", "cached_ms", "first_ms", "next_ms")
COMPILER_PATIENCE_S = 10
POLL_S = 0.01
LARGEST_COLUMNS = 6


def _one_pass(subject: Subject, plans: Mapping[str, Plan], key: str, cells: Cells) -> None:
    with subject.connect() as connection, subject.run.quiet():
        for name, plan in plans.items():
            with subject.run.attempt(f"{name}'s {key}"):
                cells[name][key] = connection.time(subject.request(plan, tier="auto"))[0] * 1e3


def _largest_columns(subject: Subject) -> dict[str, float]:
    """The encoded bytes a row of the loaded columns that take the most memory."""
    tables = [subject.get(f"/tables/{each['name']}") for each in subject.get("/tables")["tables"]]
    sizes = sorted(
        (column["size_bytes"], column["name"], table["rows"])
        for table in tables
        for column in table["columns"]
        if column.get("size_bytes")
    )
    return {name: size / rows for size, name, rows in reversed(sizes[-LARGEST_COLUMNS:])}


def _after_starts(run: Run, folder: Path, plans: Mapping[str, Plan], cells: Cells) -> None:
    """A pass from the files, and after a restart one from the column cache that it left."""
    with Subject(run, folder) as first:
        _one_pass(first, plans, "files_ms", cells)
        held = first.get("/memory")["host"]["allocations"]
        run.report.facts("bytes a row", _largest_columns(first))
        first.server.stop()
        store = first.server.store
        facts = {
            "encoded MiB": sum(each["size_bytes"] for each in held if each["kind"] == "column"),
            "cached MiB": sum(file.stat().st_size for file in store.glob("cache/*")),
        }
        run.report.facts("columns", {key: size / MIB for key, size in facts.items()})
        with Subject(run, folder, "--store", store) as second:
            _one_pass(second, plans, "cached_ms", cells)


def _make_resident(subject: Subject, plans: Mapping[str, Plan]) -> None:
    """Reads the columns that the plans name with another plan, which teaches nothing of theirs."""
    words = set(re.findall(r"\w+", json.dumps(list(plans.values())).lower()))
    for table in (each["name"] for each in subject.get("/tables")["tables"]):
        columns = subject.get(f"/tables/{table}")["columns"] if table.lower() in words else []
        used = [each for each in columns if each["name"].lower() in words]
        if flat := next((each["name"] for each in used if "list" not in each["type"]), None):
            # A dictionary goes to the device only for a plan that reads its text.
            texts = [flat, *(each["name"] for each in used if each["type"] == "string")]
            tests = [f"cast(\"{name}\" as string) like '%-?%'" for name in texts]
            steps: list[Plan] = [{"filter": " and ".join(tests)}]
            steps.append({"select": [f'"{each["name"]}"' for each in used]})
            subject.arrow({"from": table, "steps": steps}, tier="interpreted")


def _never_seen(subject: Subject, plan: Plan) -> dict[str, Any]:
    """The first run, the better of the next two, and the time until one is wholly compiled."""
    request, cells = subject.request(plan, tier="auto"), dict[str, Any]()
    with subject.connect() as connection, subject.run.quiet():
        start = time.perf_counter()
        runs = [connection.time(request) for _ in range(3)]
        cells["first_ms"] = runs[0][0] * 1e3
        cells["next_ms"] = min(seconds for seconds, _ in runs[1:]) * 1e3
        if subject.backend == "cpu":
            return cells
        while stats_of(runs[-1][1])["tier"] != "compiled":
            if time.perf_counter() - start > COMPILER_PATIENCE_S:
                return cells | {"ready_ms": None}
            time.sleep(POLL_S)
            runs.append(connection.time(request))
        return cells | {"ready_ms": (time.perf_counter() - start - runs[-1][0]) * 1e3}


def first_runs(subject: Subject, folder: Path, plans: Mapping[str, Plan]) -> Cells:
    """The cells of each plan's row. `subject` must not have run any of them."""
    run = subject.run
    if run.settings.no_first_runs:
        return {name: {} for name in plans}
    cells: Cells = {name: dict.fromkeys(TIMES) for name in plans}
    _after_starts(run, folder, plans, cells)
    _make_resident(subject, plans)
    for name, plan in plans.items():
        with run.attempt(f"{name}'s first run"):
            cells[name] |= _never_seen(subject, plan)
    return cells
