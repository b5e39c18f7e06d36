"""Inputs on which the obvious method is quadratic, or holds every row."""

import json
import statistics
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import sequence

from oracle.compare import difference
from oracle.referee import Referee, fault, ways_of


def numbers(name, rows):
    return {"columns": {name: sequence(rows)}}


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


@pytest.mark.parametrize("how", ["left", "full", "anti"])
def test_a_condition_on_a_kept_side_spares_its_hot_key(server, effort, how):
    rows = effort.rows(400_000) + 10
    side = f"(select i, if(i < 10, i, -1) k from range({rows}) t(i))"
    sql = f"select count(*) from {side} a {how} join {side} b on a.k = b.k and a.k >= 0"
    want = {"left": rows, "full": 2 * rows - 10, "anti": rows - 10}[how]
    assert server.rows({"sql": sql}) == [[want]]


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


@pytest.fixture(scope="module")
def many_rows(tmp_path_factory):
    random, rows = np.random.default_rng(0), 150_000
    reals = random.choice([-1, 1], rows) * random.lognormal(0, 2, rows)
    reals[:3] = [np.nan, np.inf, -np.inf]
    columns = {
        "small": random.integers(-9, 200, rows),
        "wide": random.integers(-(2**62), 2**62, rows),
        "far": 10**15 + random.integers(1000, size=rows),
        "real": reals,
        "text": [f"https://example.com/{n}" for n in random.integers(10**6, size=rows)],
        "word": [f"word {n}" for n in random.integers(50, size=rows)],
    }
    table = pa.table({k: pa.array(v, mask=random.random(rows) < 0.1) for k, v in columns.items()})
    table = table.append_column("id", pa.array(range(rows)))
    folder = tmp_path_factory.mktemp("many")
    pq.write_table(table, folder / "t.parquet")
    return folder, Referee({"t": table})


def tasks_to_agree(shared_server, many_rows, steps, ordered=False):
    """Checks the answer, and gives the names of the tasks that ran."""
    server, plan = shared_server("--data", many_rows[0]), {"from": "t", "steps": steps}
    assert difference(server.arrow(plan), many_rows[1].answer(plan), ordered) is None, steps
    return [task["name"] for task in server.plan(plan, profile=True).json["stats"]["tasks"]]


@pytest.mark.parametrize(
    "value, keys, sorts",
    [
        ("small", ["id % 5 as k"], False),
        ("small * 0.01", [], False),
        ("wide", ["id % 5 as k"], True),
        ("real", [], True),
        ("case when id % 5 > 0 then id end", ["id % 5 as k"], True),
    ],
)
def test_quantiles_of_few_groups(shared_server, many_rows, value, keys, sorts):
    values = [f"median({value}) as m", f"quantile_cont({value}, 0.37) filter (where id > 9) as q"]
    values += [
        f"quantile_cont({value}, 0.001) as low",
        f"median({value}) filter (where id < 2) as two",
    ]
    tasks = tasks_to_agree(shared_server, many_rows, [{"aggregate": values, "by": keys}])
    assert tasks.count("count values by bucket") == 3
    assert ("sort" in tasks) == sorts


def test_quantiles_of_the_same_values_share_a_sort(shared_server, many_rows):
    values = ["median(wide) as m", "quantile_cont(wide, 0.9) as high", "median(small) as other"]
    values += ["median(wide) filter (where id > 9) as late", "quantile_cont(wide, 0.1) as low"]
    tasks = tasks_to_agree(
        shared_server, many_rows, [{"aggregate": values, "by": ["id % 9999 as k"]}]
    )
    assert tasks.count("find where groups start") == 3


def test_variances_of_exact_numbers_take_one_pass(shared_server, many_rows):
    values = [
        "var_samp(small) as a",
        "stddev_pop(small * 0.01) as b",
        "var_samp(id // 999999) as c",
    ]
    tasks = tasks_to_agree(shared_server, many_rows, [{"aggregate": values, "by": ["word"]}])
    assert "sum squared deviations" not in tasks
    values = ["var_samp(far) = var_samp(far - 1000000000000000)"]
    plan = {"from": "t", "steps": [{"aggregate": values}]}
    assert shared_server("--data", many_rows[0]).rows(plan) == [[True]]


@pytest.mark.parametrize(
    "keys", [["text"], ["text desc nulls first", "wide"], ["word", "text desc"], ["text[:9]"]]
)
@pytest.mark.parametrize("condition", ["true", "wide % 9999 + id % 2 < -9990"])
def test_top_rows_by_strings(shared_server, many_rows, keys, condition):
    steps = [{"filter": condition}, {"sort": keys}, {"limit": 20, "offset": 2}, {"select": ["id"]}]
    tasks = tasks_to_agree(shared_server, many_rows, steps, ordered=True)
    assert "sample the rows" in tasks or condition != "true"


@pytest.mark.parametrize("key", ["id", "wide"])
def test_groups_that_tie_are_not_all_sorted(shared_server, many_rows, key):
    sql = f"select count(*) as n from t group by {key} order by n limit 7 offset 2"
    found = shared_server("--data", many_rows[0]).plan({"sql": sql}, profile=True).ok().json
    assert found["rows"] == [[1]] * 7
    assert max(task["rows"] for task in found["stats"]["tasks"] if task["name"] == "sort") < 5000


@pytest.mark.large
@pytest.mark.parametrize("key, first", [("i desc", 2**21 - 1), ("i % 1000 desc", 999)])
def test_top_rows_from_a_sample_of_blocks(server, key, first):
    plan = {"from": numbers("i", 2**21), "steps": [{"sort": [key]}, {"limit": 1}]}
    assert server.rows(plan) == [[first]]


@pytest.mark.parametrize("how", ["inner", "left", "semi", "anti"])
@pytest.mark.parametrize("equals", ["=", "is not distinct from"])
def test_a_coded_key_is_looked_up_once(shared_server, many_rows, how, equals):
    right = {"from": "t", "steps": [{"limit": 30}, {"select": ["word as other"]}]}
    steps = [{"join": right, "on": f"word {equals} other", "how": how}]
    # A distinct count keeps the rows from being grouped before the join.
    steps.append({"aggregate": ["count(distinct id % 5) as n", "sum(id) as total"]})
    assert "evaluate for each distinct string" in tasks_to_agree(shared_server, many_rows, steps)


@pytest.mark.parametrize("offset", [0, 3, 1e6, 1e9, 1e160])
def test_variances_of_floats_lose_no_digits(server, offset):
    values = [offset + max(offset * 1e-9, 1) * n * 0.37 for n in (1, 2, 3, 7)]
    source = {"columns": {"k": [0] * 4 + [1] * 2, "x": [*values, -1.0, 1.0]}}
    steps = [{"aggregate": ["var_samp(x)"], "by": ["k"]}, {"sort": ["k"]}]
    got = [float(row[1]) for row in server.rows({"from": source, "steps": steps})]
    assert got == pytest.approx([statistics.variance(values), 2], rel=1e-12)


def test_keys_that_follow_from_one_another(server):
    """Both halves of their packed key are then equal, which must not make their hashes so."""
    key = "(range * 2654435761 % 4294967296 - 2147483648)::integer::bigint"
    keys = f"select {key} as k from range(400000)"
    groups = f"select k, k - 1, k - 2, k - 3, count(*) from ({keys}) group by all"
    assert server.rows({"sql": f"select count(*) from ({groups})"}) == [[400_000]]
