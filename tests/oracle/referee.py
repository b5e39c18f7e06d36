"""Asks the server and DuckDB the same plan, and makes a plan on which they differ small."""

import http.client
import json
import time
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa
from harness import Client, Plan

from oracle.compare import difference, kind_of
from oracle.translate import to_sql

SHRINK_S = 3

# Options that force another way to the same answer, and the steps whose way they change.
WAYS: list[tuple[dict[str, Any], tuple[str, ...]]] = [
    ({}, ("from",)),
    ({"optimise": False}, ("from",)),
    ({"direct_index": False}, ("by", "join")),
    ({"skip_segments": False}, ("filter",)),
    ({"build_side": "left"}, ("join",)),
    ({"build_side": "right"}, ("join",)),
    ({"shared_limit_bytes": 2048}, ("from",)),
    ({"shared_limit_bytes": 16384}, ("aggregate", "histogram")),
]


def ways_of(plan: Plan) -> list[dict[str, Any]]:
    text = json.dumps(plan)
    return [options for options, keys in WAYS if any(f'"{key}":' in text for key in keys)]


class Referee:
    def __init__(self, tables: dict[str, pa.Table]) -> None:
        self.database = duckdb.connect(config={"threads": 1})
        # Without its optimiser DuckDB keeps the order of rows, and has less to get wrong.
        self.database.execute("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
        for name, table in tables.items():
            # The server's integer arithmetic is 64 bits wide, whatever the columns are.
            fields = [
                field.with_type(pa.int64())
                if kind_of(field.type) == "int" and field.type != pa.uint64()
                else field
                for field in table.schema
            ]
            self.database.from_arrow(table.cast(pa.schema(fields))).create(name)

    def answer(self, plan: Plan) -> pa.Table:
        return self.database.execute(to_sql(plan)).to_arrow_table()

    def try_answer(self, plan: Plan) -> pa.Table | None:
        """None if DuckDB refuses the plan, as it does where its narrower decimals overflow."""
        try:
            return self.answer(plan)
        except (duckdb.DataError, duckdb.ProgrammingError, duckdb.NotSupportedError):
            return None

    def shrink(self, server: Client, plan: Plan, complaint: str) -> tuple[Plan, str]:
        """A smaller plan that fails in the same way, and its complaint."""
        deadline, candidates = time.monotonic() + SHRINK_S, _smaller(plan)
        while (candidate := next(candidates, None)) and time.monotonic() < deadline:
            if (want := self.try_answer(candidate)) is None:
                continue
            found = fault(server, candidate, want, ordered=False)
            if found and found.split(":")[0] == complaint.split(":")[0]:
                plan, complaint, candidates = candidate, found, _smaller(candidate)
        text = json.dumps(plan)
        used = {key: value for key, value in plan.get("params", {}).items() if f"${key}" in text}
        return {key: value for key, value in (plan | {"params": used}).items() if value}, complaint


def fault(server: Client, plan: Plan, want: pa.Table, ordered: bool) -> str | None:
    """What is wrong with the server's answer: its kind, a colon, and the particulars."""
    try:
        reply = server.post("/plan?format=arrow", server.with_options(plan))
    except (OSError, http.client.HTTPException) as error:
        return f"no reply: {error!r}"
    if reply.status != http.HTTPStatus.OK:
        return f"{reply.json['code']}: {reply.json['detail']}"
    got = pa.ipc.open_stream(reply.body).read_all()
    got.validate(full=True)
    found = difference(got, want, ordered)
    return found and f"wrong answer: {found}"


def _smaller(plan: Plan) -> Iterator[Plan]:
    """Plans with one part less. A sort stays whole, since a later limit may depend on it."""
    steps = plan.get("steps", [])
    for length in range(len(steps)):
        yield plan | {"steps": steps[:length]}
    for place, step in enumerate(steps):
        variants: list[list[Plan]] = [] if "sort" in step else [[]]
        for key in ("select", "derive", "aggregate", "by"):
            items = step.get(key, [])
            variants += [[step | {key: items[:n] + items[n + 1 :]}] for n in range(len(items))]
        for key in ("join", "union"):
            if isinstance(step.get(key), dict):
                variants += [[step | {key: source}] for source in _smaller(step[key])]
        for variant in variants:
            yield plan | {"steps": steps[:place] + variant + steps[place + 1 :]}
    for name, entry in plan.get("with", {}).items():
        yield plan | {"with": {key: value for key, value in plan["with"].items() if key != name}}
        for source in _smaller(entry):
            yield plan | {"with": plan["with"] | {name: source}}
