"""Inputs on which the obvious method is quadratic, or holds every row."""

import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oracle.referee import Referee, fault, ways_of


def numbers(name, rows):
    return {
        "columns": {
            name: {"encoding": "sequence", "type": "int64", "length": rows, "base": 0, "step": 1}
        }
    }


def make_table(random, rows, prefix):
    def some(values):
        return [None if random.random() < 0.1 else value for value in values]

    columns = {
        "k": some(7 if random.random() < 0.6 else random.randrange(40) for _ in range(rows)),
        "n": some(random.randrange(-300, 300) for _ in range(rows)),
        "x": some(random.choice([random.randrange(99) / 4, float("nan")]) for _ in range(rows)),
        "s": some(f"a long common start {random.randrange(10**6)}" for _ in range(rows)),
        "u": random.sample(range(rows), rows),
    }
    return pa.table({prefix + name: values for name, values in columns.items()})


@pytest.fixture
def check(start_server, tmp_path):
    """Compares a plan over the tables `a` and `b` with DuckDB, in each way that it can run."""
    tables = {"a": make_table(Random(1), 500, ""), "b": make_table(Random(2), 1500, "r")}
    for name, table in tables.items():
        pq.write_table(table, tmp_path / f"{name}.parquet")
    server, referee = start_server("--data", tmp_path), Referee(tables)

    def check(steps, source="a", ordered=False):
        plan = {"from": source, "steps": steps}
        want = referee.answer(plan)
        for options in ways_of(plan):
            assert fault(server, plan | {"options": options}, want, ordered) is None, (
                plan,
                options,
            )

    return check


@pytest.mark.parametrize("how", ["semi", "anti"])
def test_joins_with_a_further_condition(check, how):
    conditions = ["n < rn", "rn <= n", "n > rn + 290", "x >= rx", "s > rs", "rs > s", "n <> rn"]
    conditions += ["n % 2 <> rk", "n + rn = 5", "n < rn and s < rs", "s || rs like '%77a%1'"]
    for condition in conditions:
        check([{"join": "b", "how": how, "on": f"k = rk and {condition}"}])
    check([{"join": "b", "how": how, "on": "k is not distinct from rk and n + rn = 5"}])
    check([{"join": "b", "how": how, "on": "n - 550 > rn"}])


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "how, condition, missing",
    [("anti", "i < j", None), ("semi", "i <> j", 0), ("semi", "(i + j) % 5 = 0", 0)],
)
def test_a_key_that_every_row_has(server, effort, side, how, condition, missing):
    rows = effort.rows(400_000)
    steps = [
        {
            "join": numbers("j", rows),
            "how": how,
            "on": f"i // 1000000 = j // 1000000 and {condition}",
        },
        {"aggregate": ["count(*)"]},
    ]
    plan = {"from": numbers("i", rows), "steps": steps}
    assert server.rows(plan, build_side=side) == [[1 if missing is None else rows]]


def test_extremes(check):
    values = ["min(rs) as a", "max(upper(rs)) filter (where rn > 0) as b", "arg_min(rs, ru) as c"]
    values += ["arg_max(rn, rs) as d", "arg_max(lower(rs), ru) filter (where rn > 250) as e"]
    values += ["arg_min(ru, ru::hugeint * 100000000000000000000) as f", "var_samp(rn) as g"]
    for keys in ([], ["rk"], ["rs"]):
        check([{"aggregate": values, "by": keys}], "b")


def test_extremes_of_rising_values_hold_no_rows(server, effort):
    rows = effort.rows(500_000)
    steps = [{"aggregate": ["arg_max(i + 1, i)", "arg_max(i % 2, i % 2)"]}]
    reply = server.plan({"from": numbers("i", rows), "steps": steps}).ok().json
    assert reply["rows"] == [[rows, 1]]
    assert reply["stats"]["peak_device_bytes"] < 100_000


def test_steps_run_on_each_side_of_a_union(check):
    other = {"from": "b", "steps": [{"select": ["rk as k", "rn / 2 as n", "rs as s", "ru as u"]}]}
    few = {"from": "a", "steps": [{"filter": "n > 999"}]}
    unions = [{"union": other}, {"union": few}, {"derive": ["n * 2 as m"]}, {"filter": "m <> 4"}]
    values = ["count(*) as c", "count(x) as d", "sum(m) as e", "avg(u) as f", "avg(n) as g"]
    values += ["min(s) as h", "max(n) filter (where u < 9) as i", "avg(u * 0.5) as j"]
    histogram = {"histogram": "m", "bins": 7, "range": [-100, 0.3]}
    for last in (
        {"aggregate": values},
        {"aggregate": values, "by": ["k % 3 as r"]},
        {"aggregate": [], "by": ["k"]},
        histogram,
        histogram | {"weight": "u", "by": ["k"]},
    ):
        check([*unions, last])
    check([*unions, {"aggregate": ["count(distinct k) as c", "median(n) as d"]}])
    check([*unions[:2], {"sort": ["k desc"]}, {"limit": 30, "offset": 3}], ordered=True)


@pytest.mark.parametrize(
    "steps",
    [
        [{"aggregate": ["avg(i)"], "by": ["i % 2"]}],
        [{"histogram": "i", "bins": 3, "range": [0, 9]}],
        [{"sort": ["i desc"]}, {"limit": 3}],
    ],
    ids=json.dumps,
)
def test_a_reduced_union_holds_no_rows(server, steps):
    source = numbers("i", 200_000)
    reply = server.plan({"from": source, "steps": [{"union": source}] * 2 + steps}).ok().json
    assert reply["stats"]["peak_device_bytes"] < 400_000


def test_a_union_of_very_many_sides(server):
    steps = [{"union": "one"}] * 2500 + [{"derive": ["i + 1 as j"]}, {"aggregate": ["sum(j)"]}]
    assert server.rows({"with": {"one": numbers("i", 2)}, "from": "one", "steps": steps}) == [
        [7503]
    ]
