"""Runs the cases of the *.jsonl files here.

A case is a line with `name`, `plan`, and either `rows` (and perhaps the columns' `types`) or
`error` (`code`, and perhaps `pointer` and a word that the detail `mentions`). Floats agree to 1e-9;
everything else agrees exactly.
"""

import json
from decimal import Decimal
from pathlib import Path

import pytest
from harness import assert_rows

CASES = [
    pytest.param(line, id=f"{file.stem}: {json.loads(line)['name']}")
    for file in sorted(Path(__file__).parent.glob("*.jsonl"))
    # Not splitlines: a case may hold U+2028 inside a string.
    for line in file.read_text("utf-8").split("\n")
    if line
]


def assert_reply(reply, case):
    if "rows" in case:
        assert_rows(reply.ok().json, case["rows"])
        if "types" in case:
            assert [column["type"] for column in reply.json["columns"]] == case["types"]
        return
    want = case["error"]
    assert 400 <= reply.status < 500, reply.text[:1000]
    problem = reply.problem(reply.status, want["code"])
    assert want.get("pointer") in (None, problem.get("pointer")), reply.text
    assert want.get("mentions", "") in problem["detail"]


@pytest.mark.parametrize("line", CASES)
def test_case(server, line):
    case, plan = json.loads(line, parse_float=Decimal), json.loads(line)["plan"]
    # A plan seen again is captured as a graph, and after that replayed.
    for options in [{}] * 3 + [{"graph": False}] * 3:
        assert_reply(server.plan(plan, **options), case)
