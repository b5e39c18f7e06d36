"""POST /split: a plan's parts, run over shards that one server holds, give that server's answer."""

import argparse
import datetime
import json
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bench import tpcds

from oracle import tables, tpch
from oracle.compare import difference, sorted_difference
from oracle.plans import Plans

SHARDS = 3
DS_FACTS = [f"{a}_{b}" for a in ("store", "catalog", "web") for b in ("sales", "returns")]
DS_FACTS += ["inventory"]
FACTS = ["lineitem", "orders", "partsupp", "customer"]


def write(folder, dataset, sharded, cuts=lambda rows: [rows // 3, 2 * rows // 3]):
    """Each table whole, and those that are sharded also as NAME-0, NAME-1 and NAME-2."""
    for name, table in dataset.items():
        edges = [0, *cuts(table.num_rows), table.num_rows]
        parts = {f"{name}-{n}": table[edges[n] : edges[n + 1]] for n in range(SHARDS)}
        for stem, part in ({name: table} | (parts if name in sharded else {})).items():
            with pa.ipc.new_file(folder / f"{stem}.arrow", part.schema) as writer:
                writer.write_table(part)


def results(server, plan, sources=None):
    """Each output as Arrow. `sources` stand in for tables."""
    entries = plan.get("with", {}) | {k: {"from": v} for k, v in (sources or {}).items()}
    body = server.post("/plan?format=arrow", server.with_options(plan | {"with": entries})).ok()
    stream = pa.BufferReader(body.body)
    return [pa.ipc.open_stream(stream).read_all() for _ in plan.get("outputs", [None])]


def over(server, plan, tables, sources=None):
    """The same, where the plan also reads these tables, each given in pieces."""
    stored = {name: f"stored-{name}" for name in tables}
    for name, parts in tables.items():
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, parts[0].schema) as writer:
            writer.write_table(pa.concat_tables(parts))
        server.put(f"/tables/{stored[name]}", sink.getvalue().to_pybytes()).ok()
    found = results(server, plan, stored | (sources or {}))
    for name in stored.values():
        server.delete(f"/tables/{name}").ok()
    return found


def ask(server, plan, sharded, **rest):
    return server.post("/split", {"plan": plan, "sharded": sharded} | rest)


def run_split(server, plan, sharded, values=()):
    """The first two shards are combined before the merge, so every plan of the reply runs."""
    split = json.loads(ask(server, plan, sharded, values=values).ok().body)
    reads, received = split.get("reads", {"shard": [], "merge": []}), [{} for _ in range(SHARDS)]

    def on_shard(n, plan, names):
        tables = {name: received[n][name] for name in names}
        return over(server, plan, tables, {name: f"{name}-{n}" for name in sharded})

    def partials(*shards):
        return dict(zip(split["partials"], zip(*shards, strict=True), strict=True))

    for stage in split.get("stages", []):
        for sender in range(SHARDS if stage["on"] == "shards" else 1):
            (rows,) = on_shard(sender, stage["plan"], stage["reads"])
            for n in range(1 if stage["to"] == "one" else SHARDS):
                keys = [rows[key].to_numpy() % SHARDS == n for key in stage["keys"]]
                received[n].setdefault(stage["name"], []).append(
                    rows.filter(*keys) if keys else rows
                )
    last = {name: received[0][name] for name in reads["merge"] if name in received[0]}
    if split["partials"]:
        first, second, third = (on_shard(n, split["shard"], reads["shard"]) for n in range(SHARDS))
        last |= partials(over(server, split["combine"], partials(first, second)), third)
    found = over(server, split["merge"], last)
    if "is_part" not in split:
        return found
    return run_split(server, plan, sharded, [*values, found[0][0].drop_null().to_pylist()])


def fault(server, plan, sharded, ordered):
    for got, want in zip(run_split(server, plan, sharded), results(server, plan), strict=True):
        if not got.schema.equals(want.schema, check_metadata=True):
            return f"columns {got.schema}, expected {want.schema}"
        if found := difference(got, want, ordered):
            return found
    return None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    random, rows = Random(1), range(90)
    maybe = lambda value: None if random.random() < 0.15 else value  # noqa: E731
    start = datetime.datetime(1969, 12, 1)
    moments = [maybe(start + datetime.timedelta(seconds=random.random() * 4e6)) for _ in rows]
    big = {
        "id": rows,
        "k": [maybe(random.choice("abcd")) for _ in rows],
        "n": pa.array([maybe(random.randint(-5, 9)) for _ in rows], pa.int16()),
        "w": [random.randint(2**61, 2**62) for _ in rows],
        "x": [maybe(random.gauss(0, 3)) for _ in rows],
        "far": [1e6 + random.random() for _ in rows],
        "odd": [random.choice([1.0, float("nan"), float("inf"), None, -0.0]) for _ in rows],
        "price": pa.array([maybe(Decimal(random.randrange(9999)) / 100) for _ in rows]),
        "t": pa.array(moments, pa.timestamp("us", "Europe/Oslo")),
        "day": [moment and moment.date() for moment in moments],
        "l": [maybe([random.random() for _ in range(random.randrange(4))]) for _ in rows],
        "s": [maybe({"a": maybe(random.randrange(2)), 'b "c': random.choice("xy")}) for _ in rows],
        'it\'s "q", as x': [random.randrange(3) for _ in rows],
        "key_1": [random.randrange(3) for _ in rows],
        "none": pa.nulls(len(rows)),
    }
    small = {"k": ["a", "b", "e", None], "label": ["A", "B", "E", "?"], "n": [1, 2, 3, 4]}
    dataset = {
        "big": pa.table(big),
        "other": pa.table({"id": range(100, 130), "y": [0.5] * 30}),
        "small": pa.table(small),
        "partial_2": pa.table({"z": [1, 2]}),
    }
    folder = tmp_path_factory.mktemp("shards")
    write(folder, dataset, SHARDED)
    return folder


@pytest.fixture
def served(shared_server, folder):
    return shared_server("--data", folder)


def on_big(*steps, **rest):
    return {"from": "big", "steps": list(steps)} | rest


def grouped(*entries, by=("k",)):
    return on_big({"aggregate": list(entries), "by": list(by)})


SHARDED = ["big", "other"]
EVERY_AGGREGATE = [
    *(f"{f}({x})" for f in ("count", "sum", "avg", "min", "max") for x in ("n", "w", "x", "price")),
    *(f"{f}({x})" for f in ("var_samp", "var_pop", "stddev", "stddev_pop") for x in ("n", "odd")),
    *(f"{f}(distinct n)" for f in ("count", "sum", "avg", "min", "var_samp")),
    *(f"avg({x})" for x in ("t", "day", "t::time", "none", "distinct day")),
    *("count(*)", "count(l)", "count(distinct k)", "count(distinct odd)", "count_if(n > 0)"),
    *("bit_and(n)", "bit_or(n)", "bit_xor(n)", "product(1 + n / 1000)"),
    *("bool_and(n > -5)", "bool_or(n > 8)", "min(k)", "max(t)", "max(odd)", "min(none)"),
    *("max(l)", "min(s)", "count(distinct s)", "arg_max(s, [far])"),
    *("arg_min(k, far)", "max_by(price, id)", "approx_count_distinct(day)", "sum(n > 0)"),
]
FILTERED = [f"{call} filter (where id % 7 = 1 or id < 0)" for call in EVERY_AGGREGATE]
ON_N = {"as": "b", "on": "n = b.n"}
BINS = {"bins": 5, "range": [-4, 4]}
TOTALS = {"from": "big", "steps": [{"aggregate": ["sum(price) as total"], "by": ["k"]}]}

IN_ORDER = {
    "whole table": on_big(),
    "rows": on_big(
        {"filter": "n > $n"}, {"unnest": "l", "as": "e"}, {"select": ["e * $n"]}, params={"n": 1.5}
    ),
    "slice": on_big({"limit": "$n", "offset": 28}, {"select": ["* exclude (l)"]}, params={"n": 9}),
    "offset": on_big({"offset": 70}),
    "no column read": on_big({"limit": 40}, {"aggregate": ["count(*)"]}),
    "stable sort": on_big({"sort": ["k desc nulls first"]}, {"select": ["id"]}),
    "top": on_big({"sort": ["2", "s"]}, {"select": ["id", "l"]}, {"limit": 7, "offset": 3}),
    "filter after sort": on_big({"sort": ["x"]}, {"filter": "n > 3"}, {"limit": 5}),
    "wide integers": on_big(
        {"derive": ["w::hugeint * 9 as h"]}, {"limit": 50}, {"select": ["h // 7"]}
    ),
    "every aggregate": grouped(*EVERY_AGGREGATE, by=()),
    "no rows": on_big({"filter": "id < 0"}, {"aggregate": EVERY_AGGREGATE}),
    "one row": on_big({"filter": "id = 50"}, {"aggregate": EVERY_AGGREGATE}),
    "only distinct": grouped("count(distinct n)", "count(distinct k) filter (where n > 7)", by=()),
    "no aggregate": grouped("1 + 1", by=()),
    "far from zero": grouped("var_samp(far) * 1e6", "var_pop(far + id // 30) * 1e6", by=()),
    "histogram": on_big({"histogram": "x"} | BINS),
    "weights": on_big({"histogram": "l", "weight": "price", "bins": "$b", "range": "$r"})
    | {"params": {"b": 3, "r": [0.1, 0.7]}},
    "odd values": on_big({"histogram": "odd"} | BINS),
    "equal edges": on_big({"histogram": "1e16 + 2 * n", "bins": 40, "range": [1e16, 1e16 + 8]}),
    "union": on_big({"select": ["id", "k"]}, {"union": "other"}),
    "union with a copy": {"from": "small", "steps": [{"union": "big"}, {"limit": 40}]},
    "after the merge": on_big(
        *TOTALS["steps"], {"join": "small", "using": ["k"]}, {"aggregate": ["median(total)"]}
    ),
    "copies alone": {"from": "small", "steps": [{"aggregate": ["median(n)"]}]},
    "outputs": {
        "with": {
            "kept": {"from": "other", "steps": [{"filter": "id > 104"}]},
            "big": on_big({"aggregate": ["count(*)"]}),
            "bins": {"from": "kept", "steps": [{"histogram": "$one"} | BINS]},
            "labels": {"from": "small"},
        },
        "outputs": ["bins", "big", "labels", "kept"],
        "params": {"one": 1},
    },
}
IN_ANY_ORDER = {
    "every aggregate by key": grouped(*EVERY_AGGREGATE),
    "filtered aggregates": grouped(*FILTERED),
    "distinct keys": grouped(by=["k", "odd", "none"]),
    "combined": grouped(
        "sum(price) / sum(n) as ratio",
        "round(ratio, 1) + count(*) -- a comment",
        "sum(w) // 7",
        "case when count(x) > 15 then upper(k) else 'few' end",
        "x.sum() in (1, max(x)) as listed",
        "trim(min(k) from 'a' || max(k))",
        "max(t) + interval (count(*)) day",
    ),
    "keys inside entries": grouped(
        "year(day) * 100 + count(*)",
        "y + 1",
        "list_transform([min(n), 2], n -> n + YEAR(day))",
        "(id::hugeint % 2) // 2",
        by=["year(day) as y", "id::hugeint % 2"],
    ),
    "struct keys": grouped('s."b ""c" || count(*)', "stddev(x)", "count(distinct n)", by=["s"]),
    "list keys": grouped("var_pop(x)", "count(distinct n)", by=["[k, null]", "l[:0]"]),
    "names": grouped(
        'sum("it\'s ""q"", as x") as "state_3"',
        "state_3 + key_1 as result_4",
        "max('), sum(n) as x --') as \"\"",
        by=['"it\'s ""q"", as x"', "key_1"],
    ),
    "histograms by key": on_big({"histogram": "x", "by": ["k", "s"]} | BINS),
    **{
        f"{how} join": on_big({"join": "small", "using": ["k"], "how": how, "as": "r"})
        for how in ("inner", "left", "semi", "anti")
    },
    "cross join": on_big({"join": "partial_2", "how": "cross"}, {"aggregate": ["sum(z * n)"]}),
    **{
        f"copy {how} shards on {on}": {
            "from": "small",
            "steps": [{"join": "big", "how": how, "as": "b", "on": on}],
        }
        for how in ("inner", "semi", "anti")
        for on in ("k is not distinct from b.k and b.n > 2 * n + 4", "b.id = 80")
    },
    "twin names": on_big(
        {"join": "small", "on": "label = 'A'"}, {"sort": ["id"]}, {"limit": 4}, {"select": ["x"]}
    ),
    "union of shards": on_big({"union": "other"}, {"aggregate": ["sum(id)", "count(y)"]}),
    "union counts a copy once": on_big(
        {"union": "small"}, {"aggregate": ["count(*)"], "by": ["k"]}
    ),
    "entry read twice": {
        "with": {
            "totals": TOTALS,
            "best": {"from": "totals", "steps": [{"aggregate": ["max(total) as top"]}]},
        },
        "from": "totals",
        "steps": [{"join": "best", "how": "cross"}, {"select": ["k", "top - total"]}],
    },
    "nested parameters": {
        "from": on_big({"filter": "n > $n and id > $id"}, params={"n": 2}),
        "steps": [
            {"join": {"columns": {"v": [1, 2]}}, "how": "cross"},
            {"aggregate": ["sum(v * $N)"]},
        ],
        "params": {"n": 100, "id": 10},
    },
}
IN_ANY_ORDER |= {
    **{
        f"shards {how} shards on {on}": on_big({"join": "big", "as": "b", "how": how, "on": on})
        for how in ("inner", "left", "full", "semi", "anti")
        for on in (
            "n = b.id - 3 and k <> b.k",
            "s = b.s and n is not distinct from b.n",
            "id < b.n",
        )
    },
    **{
        f"copy {how} shards": {"from": "small", "steps": [{"join": "big", "how": how} | ON_N]}
        for how in ("left", "full")
    },
    "own totals": on_big({"join": TOTALS, "using": ["k"]}, {"filter": "price * 20 > total"}),
    "entropies": grouped("entropy(n)", "entropy(distinct n)"),
    "quantiles": grouped("median(x)", "quantile_cont(price, 0.3)", "list(id)", "mode(n)"),
    "quantile of all": grouped("count(*)", "1 + median(x)", "first(x)", by=()),
    "a NUL": grouped("max(k || '\0')"),
}
SQL = [
    "select k, entropy(n), entropy(distinct s), mad(price) from big group by k",
    "select id, sum(n) over (partition by k), row_number() over (), mode(k) over () from big",
    """select id, count(*) over (order by to_hours(id * n) desc
        range between interval 1 day preceding and interval 2 hour following) from big""",
    "select k, count(*), corr(x, far), skewness(x), last(n order by id) from big group by all",
    "select id from big b where price > (select avg(price) from big where k = b.k)",
    "select id, n not in (select id - 100 from other), (select max(y) from other) from big",
    "select id from big where exists (from other where other.id = big.id + 50)",
    "select k, n from big except select k, n from small",
    "select distinct on (k) k, id from big order by k, far",
    "select id, rank() over (partition by k order by n), sum(x) over (partition by n) from big",
    "select id, lag(x ignore nulls) over (partition by s order by id), count(*) over () from big",
    """select id, sum(n) over (partition by k order by id rows 2 preceding exclude current row),
        count(*) over (order by t desc range between interval 3 day preceding and current row),
        max(id) over (partition by k order by n range between 1 preceding and 2 following)
        from big""",
    "select id from big qualify row_number() over (partition by k order by far) <= 2",
    "with t as (select k, sum(n) s from big group by k) from t a, t b where a.s < b.s",
    "select i, count(id) from range(4) r(i) left join big on n = i group by i",
    """select t + interval 1 month, date_trunc('week', t), time_bucket(interval 2 day, day),
        strftime(t, '%Y'), epoch_ms(t),
        (t - timestamptz '1970-01-01 00:00:00+02' + interval 3 day)::text,
        'a\\xFF'::blob, round(price, 1), k like 'a%' escape '!', list_sort(l, 'desc') from big""",
]
IN_ANY_ORDER |= {f"SQL {n}": {"sql": text} for n, text in enumerate(SQL)}
IN_ORDER["a window keeps the order"] = on_big({"derive": ["sum(n) over (partition by k) as total"]})


@pytest.mark.parametrize("name", [*IN_ORDER, *IN_ANY_ORDER])
def test_plans(served, name):
    assert fault(served, (IN_ORDER | IN_ANY_ORDER)[name], SHARDED, name in IN_ORDER) is None


@pytest.mark.parametrize(
    ("sql", "moves"),
    [
        ("select k, avg(x), count(distinct id) from big join small using (k) group by k", []),
        ("select k, median(x) from big group by k", ["keys"]),
        ("select a.n, sum(b.x) from big a join big b using (n) group by a.n", ["keys", "keys"]),
        ("select * from big, (select max(y) as top from other) where x > top", ["one", "all"]),
        ("select * from big join (from other where id = 100) o on n = o.id - 99", ["all"]),
    ],
)
def test_rows_move_no_more_than_they_must(served, sql, moves):
    split = ask(served, {"sql": sql}, SHARDED).ok().json
    assert [stage["to"] for stage in split.get("stages", [])] == moves


@pytest.mark.parametrize(
    "sql",
    [
        "select count(*) from u left join t using (id)",
        "select id, count(*) from t join u using (id) group by id",
        "select count(*) from u where id + 7 not in (select v from t)",
        "select count(*) from (from t limit 7)",
    ],
)
def test_one_shard_proves_nothing_about_the_rest(start_server, tmp_path, sql):
    """The server that splits has three rows whose ids are unique, and whose values are not null."""
    whole = pa.table({"id": [1, 2, 3] * 3, "v": [1, 2, 3, 4, None, 6, 7, 8, 9]})
    write(tmp_path, {"t": whole, "u": whole[:3], "first": whole[:3]}, ["t"])
    server, plan = start_server("--data", tmp_path), {"sql": sql}
    want = server.arrow(plan)
    (tmp_path / "first.arrow").replace(tmp_path / "t.arrow")
    (got,) = run_split(start_server("--data", tmp_path), plan, ["t"])
    assert difference(got, want, False) is None


def test_an_empty_shard_splits_a_plan_that_reads_no_row(start_server, tmp_path):
    whole = pa.table({"id": [1, 2, 3]})
    write(tmp_path, {"t": whole}, ["t"])
    write(tmp_path, {"t": whole[:0]}, [])
    server = start_server("--data", tmp_path)
    for sql, want in {
        "select count(*) from t left join (from t limit 0) on true": 3,
        "select count(b.id) + count(*) from t full join (from t where false) b using (id)": 3,
        "select count(*) from (select 1 from t where false union all select id from t)": 3,
    }.items():
        assert run_split(server, {"sql": sql}, ["t"])[0][0].to_pylist() == [want], sql


def test_json_uuids_and_infinities(start_server, tmp_path):
    rows = """select i, md5((i % 4)::varchar)::uuid u, upper(u::varchar) s, to_json(['x', s]) j,
              to_json(i::varchar) n, if(i % 2 = 0, 'infinity', date '2024-02-29') d,
              (i * i / 7)::decimal(9, 2) p from range(9) t(i)"""
    maker = start_server()
    write(tmp_path, {"t": results(maker, {"sql": rows})[0]}, ["t"])
    server = start_server("--data", tmp_path)
    loud = "'CFCD2084-95D5-65EF-66E7-DFF9F98764DA'"
    for sql in [
        f"select u = {loud}, u::varchar = {loud}, u in ({loud}, 'x'), u = s, u::varchar = s from t",
        "select j[1], (j::varchar)[1], n::int, try_cast(n::varchar as int), to_json([j]) from t",
        "select a.i, b.i as k from t a join t b on a.u = b.s",
        "select a.i, b.i as k from t a join t b on a.u::varchar = b.s",
        "select count(*) from (select u::varchar v, s from t group by all) where v = s",
        "select max(j)[0], min(u), max(d), avg(d), count_if(d = 'infinity') from t",
        "select n > '9999-12-31', n = '9999-12-31', n >= '0001-01-01' from "
        "(select d::timestamp_ns n from t)",
        "select d = 'infinity'::timestamp, d < 'infinity'::timestamp, u::blob, s in (u) from t",
        "select [u], {'j': to_json(j), 'u': md5(s)::uuid}, j -> 0 from (from t order by i limit 5)",
        "select percentile_cont(0.3) within group (order by p desc) from t",
    ]:
        assert not fault(server, {"sql": sql}, ["t"], False), sql


def test_a_large_grouping_is_merged_by_every_shard(start_server, tmp_path):
    ids = pa.array(range(900_000))
    write(tmp_path, {"t": pa.table({"id": ids})}, ["t"])
    server = start_server("--data", tmp_path)
    for sql in (
        "select count(*), sum(n) from (select count(*) n from t group by id // 2)",
        "select count(distinct id // 2), sum(distinct id // 2), avg(id), max(id) from t",
        "select id > 9, count(distinct id % 400000) filter (id > 3), count(*) from t group by 1",
    ):
        plan = {"sql": sql}
        assert [stage["to"] for stage in ask(server, plan, ["t"]).json["stages"]] == ["keys"]
        assert fault(server, plan, ["t"], ordered=False) is None


def test_each_histogram_keeps_its_bins_in_order(served):
    (got,) = run_split(served, on_big({"histogram": "x", "by": ["k"]} | BINS), SHARDED)
    lows = got["low"].to_pylist()
    assert lows == sorted(set(lows)) * 5


def test_views_and_their_parameters(served):
    served.put(
        "/views/some", on_big({"filter": "n > $n and id > $id"}, params={"n": 0, "id": 40})
    ).ok()
    plan = {"from": "SOME", "steps": [{"aggregate": ["avg(id)"]}], "params": {"n": 4}}
    assert fault(served, plan, SHARDED, ordered=True) is None
    assert ask(served, plan, ["BIG"]).json["tables"] == ["big"]
    ask(served, plan, ["some"]).problem(400, "invalid_request")
    served.delete("/views/some").ok()


@pytest.mark.parametrize(
    ("plan", "rows", "columns"),
    [
        (on_big({"sort": ["x"]}, {"select": ["id"]}, {"limit": 2, "offset": 1}), 3, 2),
        (on_big({"sort": ["x"]}, {"aggregate": ["sum(n)", "avg(n)"]}), 1, 2),
        (on_big({"union": "other"}, {"aggregate": ["count(*)"]}), 1, 1),
        ({"from": "small", "steps": [{"join": "big", "how": "anti", "using": ["k"]}]}, 2, 1),
    ],
)
def test_only_what_is_needed_leaves_a_shard(served, plan, rows, columns):
    split = json.loads(ask(served, plan | {"options": {"id": "mine"}}, SHARDED).body)
    assert [part.shape for part in results(served, split["shard"])] == [(rows, columns)]
    assert split["shard"]["options"] == {}


@pytest.mark.parametrize(
    "entry",
    [
        "select id, random() r from big",
        "select id, id r from big using sample 50%",
        "select n id, random() r from small",
    ],
)
def test_an_entry_with_random_values_runs_once(served, entry):
    sql = f"""with t as ({entry}) select (select count(*) from t) = count(*) and bool_and(a.r = b.r)
      from t a join big using (id) join t b using (id)"""
    (found,) = run_split(served, {"sql": sql}, SHARDED)
    assert found[0].to_pylist() == [True]


RECURSION = "with recursive r(i) as (select 0 union all {}) select count(*) from {}"


@pytest.mark.parametrize(
    "sql",
    [
        "select id from big order by id limit 2 * 3 offset 1 + 1",
        "select id from big order by id limit (select count(*) from small)",
        "select sum(id * r) from big, range(2 + 1) t(r)",
        "select count(*) from (from big using sample 7 rows)",
        "select max(columns('^(id|n)$')) from big",
        "pivot big on k in (select k from small where k is not null order by k) "
        "using sum(id) group by n order by n",
        RECURSION.format("select i + 1 from r where i < 5", "r, small"),
        "from (pivot big on k, key_1 using sum(id) group by n) order by n",
        "from small limit (select count(*) // 30 from big)",
        "from big limit (select count(*) from (from other limit (select max(n) from big)))",
        "select id from big where regexp_matches(k, (select max(k) from big where id > 80))",
    ],
)
def test_parts_that_run_while_a_query_is_planned(served, sql):
    assert not fault(served, {"sql": sql}, SHARDED, ordered=True)


@pytest.mark.parametrize(
    ("plan", "pointer", "words"),
    [
        ({"sql": "select rowid from big"}, "/sql", "rowid"),
        ({"sql": "from small limit (select count(*) from big)"}, "/sql", '"big"'),
        ({"sql": "pivot big on k using count(*) group by n"}, "/sql", '"big"'),
        ({"sql": RECURSION.format("select id from big, r where id = i + 1", "r")}, "/sql", '"big"'),
        (
            {"sql": RECURSION.format("select i + 1 from r where i < 5", "r, big")},
            "/sql",
            "recursion",
        ),
        (
            {
                "with": {"small": {"from": "small", "steps": [{"limit": 1}]}, "totals": TOTALS},
                "outputs": ["small", "totals"],
            },
            "/outputs",
            "Rename",
        ),
    ],
)
def test_refusals(served, plan, pointer, words):
    served.plan(plan).ok()
    problem = ask(served, plan, SHARDED).problem(400, "cannot_split")
    assert problem["pointer"] == pointer and words in problem["detail"], problem


def test_bad_requests(served):
    ask(served, on_big(), ["bug"]).problem(404, "unknown_table")
    problem = ask(served, on_big({"filter": "1 < nothing"}), SHARDED).problem(400, "unknown_column")
    assert (problem["pointer"], problem["position"]) == ("/steps/0/filter", 5)
    ask(served, [], SHARDED).problem(400, "invalid_plan")
    for values in ("a", ["a"], [[1]]):
        ask(served, on_big(), SHARDED, values=values).problem(400, "invalid_request")
    for body in ([], on_big(), {"plan": on_big()}, {"plan": on_big(), "sharded": [1]}):
        served.post("/split", body).problem(400, "invalid_request")


def test_a_long_plan(served):
    steps = [{"derive": ["id + 1 as id"]}, {"join": "partial_2", "how": "semi", "on": "z < id"}]
    plan = on_big(*steps * 2000, {"aggregate": ["sum(id)"]})
    assert len(ask(served, plan, SHARDED).ok().json["partials"]) == 1


@pytest.mark.large
def test_many_distinct_counts(served):
    counts = [f"count(distinct id + {n})" for n in range(2000)]
    assert len(ask(served, grouped(*counts), SHARDED).ok().json["partials"]) == 1


@pytest.fixture(scope="module")
def tpch_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch-shards")
    tpch.generate(0.01, folder)
    write(folder, {name: pq.read_table(folder / f"{name}.parquet") for name in FACTS}, FACTS)
    for name in FACTS:
        (folder / f"{name}.parquet").unlink()
    return folder


@pytest.mark.parametrize("sharded", [FACTS[:1], FACTS], ids=len)
@pytest.mark.parametrize("name", tpch.QUERIES)
def test_tpch(shared_server, tpch_folder, name, sharded):
    server = shared_server("--data", tpch_folder)
    plan, _ = tpch.query(name, 0.01, variant=1)
    # All but these, which join lineitem with itself, need no stage while it alone is sharded.
    if len(sharded) == 1:
        assert ("stages" in ask(server, plan, sharded).json) == (name in ("q17", "q21"))
    (got,), want = run_split(server, plan, sharded), server.arrow(plan)
    assert got.schema == want.schema
    assert sorted_difference(got, want, plan) is None


@pytest.fixture(scope="module")
def tpcds_folder(tmp_path_factory, shared_data):
    folder = tpcds.prepare(argparse.Namespace(data=tmp_path_factory.mktemp("tpcds-shards")), 0.01)
    write(folder, {name: pq.read_table(folder / f"{name}.parquet") for name in DS_FACTS}, DS_FACTS)
    for name in DS_FACTS:
        (folder / f"{name}.parquet").unlink()
    return folder


@pytest.mark.parametrize("number", range(1, 100))
def test_tpcds(shared_server, shared_data, tpcds_folder, number):
    server = shared_server("--data", tpcds_folder)
    plan = {"sql": (shared_data / f"sql/tpcds/{number:02}.sql").read_text()}
    assert fault(server, plan, DS_FACTS, ordered=False) is None


@pytest.mark.seeds(8)
def test_random_plans(start_server, tmp_path, seed):
    random = Random(seed)
    dataset = tables.dataset(seed, [random.choice([2, 200, 3000]), 300, 40])
    sharded = random.choice([["a"], ["a"], ["a", "b"]])
    write(tmp_path, dataset, sharded, lambda rows: sorted(random.choices(range(rows + 1), k=2)))
    server, plans, split_count = start_server("--data", tmp_path), Plans(seed, dataset), 0
    for _ in range(25):
        case = plans.case()
        if server.plan(case.plan).status != 200:
            continue
        reply = ask(server, case.plan, sharded)
        assert reply.status == 200, (reply.text, json.dumps(case.plan))
        split_count += bool(reply.json["partials"])
        assert fault(server, case.plan, sharded, case.ordered) is None, json.dumps(case.plan)
    assert split_count >= 5
